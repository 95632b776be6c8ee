title: Constrained best-arm identification
author: the cbai developers
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, ".*", "**/.ipynb_checkpoints", README.md, tests, benchmarks, cbai, "*.egg-info"]

execute:
  execute_notebooks: force
  stderr_output: error
  timeout: 300

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

html:
  home_page_in_navbar: true
  use_multitoc_numbering: true

launch_buttons:
  binderhub_url: ""

sphinx:
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon, sphinx-mathjax-offline]
  local_extensions:
    book_extension: book/_tools
  recursive_update: true
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    default_role: code
    napoleon_use_ivar: true
    napoleon_use_rtype: false
    myst_heading_anchors: 3
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_theme_options:
      # Otherwise there are two search bars, and the sidebar cannot be opened on a phone.
      navbar_persistent: []
