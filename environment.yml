# conda env create -f environment.yml, in the repository's root. pip adds the rest of pyproject.toml.
name: pro-companion
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch>=2.10
  - torchvision>=0.25
  - numpy>=1.26.4
  - scipy>=1.12
  - pandas>=2.1
  - safetensors>=0.4
  - scikit-learn>=1.6
  - matplotlib-base>=3.8
  - pillow>=10.1
  - tqdm>=4.66
  - beautifulsoup4>=4.12
  - xopen>=2.0.2
  - filelock>=3.30
  - jupyter-book>=1.0.4,<2
  - jupytext>=1.16
  - hatchling>=1.27
  - markdownify>=1.1
  - nbval>=0.11
  - pip
  - pip:
      - -e .[test]
