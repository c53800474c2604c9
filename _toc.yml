format: jb-book
root: book/index
parts:
  - caption: Foundations
    numbered: 1
    chapters:
      - file: book/start
      - file: book/ranking
      - file: book/field
  - caption: The two papers
    numbered: 1
    chapters:
      - file: book/positive-unlabeled
      - file: book/deleted-labels
      - file: book/pairwise
      - file: book/how-much-data
  - caption: Their experiments
    numbered: 1
    chapters:
      - file: book/experiments-pu
      - file: book/experiments-glyphs
      - file: book/experiments-photographs
      - file: book/networks
  - caption: Doing better
    numbered: 1
    chapters:
      - file: book/one-model
      - file: book/fitting
      - file: book/tags-alone
      - file: book/leaderboard
      - file: book/people
      - file: book/real
  - caption: In practice
    numbered: 1
    chapters:
      - file: book/choose
      - file: book/your-data
      - file: book/project
  - caption: Reference
    chapters:
      - file: book/explore
      - file: book/claims
      - file: book/tables
      - file: book/notation
      - file: book/api
      - file: book/functions
      - file: book/file-formats
      - file: book/encoders
      - file: book/datasets
      - file: book/running
      - file: book/changelog
      - file: book/fast
      - file: book/contributing
      - file: book/bibliography
