title: Constrained best-arm identification
author: the cbai developers
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, ".*", "**/.ipynb_checkpoints", README.md, notebooks, tests, benchmarks, cbai, "*.egg-info"]

execute:
  execute_notebooks: force
  stderr_output: error
  timeout: 300

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

html:
  home_page_in_navbar: true
  use_multitoc_numbering: true

bibtex_bibfiles: [book/references.bib]

# With an address, book_extension.py turns on the buttons. On GitHub Actions it finds one by itself.
repository:
  url: ""
  branch: main

launch_buttons:
  notebook_interface: jupyterlab

latex:
  use_jupyterbook_latex: false

sphinx:
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon, sphinx-mathjax-offline]
  local_extensions:
    book_extension: book/_tools
  recursive_update: true
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    bibtex_default_style: plain
    bibtex_reference_style: round
    copybutton_prompt_is_regexp: true
    copybutton_prompt_text: '>>> |\.\.\. '
    default_role: code
    mathjax3_config:
      # A formula is then as wide on every device, whatever the font of the text around it.
      chtml: {matchFontHeight: false, scale: 1.13}
      # Otherwise the Tab key stops at every formula.
      options: {menuOptions: {settings: {inTabOrder: false}}}
    napoleon_use_ivar: true
    napoleon_use_rtype: false
    myst_heading_anchors: 3
    # A cell's error is a warning, which -W makes fatal. Raised in a second process, it would lose
    # its traceback.
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    toc_object_entries_show_parents: hide
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_show_search_summary: false  # search.js shows better ones.
    html_theme_options:
      # Otherwise there are two search bars, and the sidebar cannot be opened on a phone.
      navbar_persistent: []
