format: jb-book
root: book/welcome
parts:
  - caption: Start
    numbered: 1
    chapters:
      - file: book/01_problem
  - caption: The method
    numbered: 1
    chapters:
      - file: book/02_lower_bound
      - file: book/03_surrogate
      - file: book/04_dual
      - file: book/05_decomposition
      - file: book/06_theorem
  - caption: Experiments
    numbered: 1
    chapters:
      - file: book/07_experiments
      - file: book/08_heavy_tails
  - caption: Beyond the paper
    numbered: 1
    chapters:
      - file: book/09_exact
      - file: book/10_stopping
      - file: book/11_bets
      - file: book/12_unknown_noise
  - caption: Use it
    numbered: 1
    chapters:
      - file: book/13_simulator
      - file: book/14_experiment
      - file: book/15_own_rule
      - file: book/16_ab_test
      - file: book/17_models
  - caption: Reference
    chapters:
      - file: book/reference/api
      - file: book/reference/notation
      - file: book/reference/guarantees
      - file: book/reference/estimated_noise
      - file: book/reference/files
      - file: book/reference/studies
      - file: book/reference/provenance
      - file: book/reference/benchmarks
      - file: book/reference/changelog
      - file: book/reference/developing
      - file: book/reference/saved_format
      - file: book/reference/bibliography
