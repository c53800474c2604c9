title: Ranking Labels from Weak Supervision
author: the pro_companion authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns:
  [".*", "**/.*", _build, build, dist, data, runs, tests, venv, env, README.md, book/text, "book/claims-*.md"]

# The book shows the stored outputs, which are the ones that nbval checks.
execute:
  execute_notebooks: "off"

# With an address such as https://github.com/OWNER/NAME, here or in BOOK_REPOSITORY, each page gets
# buttons for the repository and Colab. See "Publish" in book/contributing.md.
repository:
  url: ""
  branch: main

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

bibtex_bibfiles: [book/references.bib]

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx.ext.viewcode
    - sphinx_exercise
    - sphinx_proof
    - sphinx-mathjax-offline
  local_extensions:
    book_site: tools
  recursive_update: true
  config:
    language: en
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_copy_source: false
    html_theme_options:
      use_download_button: false
      navbar_persistent: []
    bibtex_reference_style: author_year
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_rtype: false
    napoleon_attr_annotations: false
    nitpick_ignore_regex:
      - ["py:.*", '(numpy|torch|pandas|scipy|sklearn|pathlib|collections)\..*']
      - ["py:class", "optional|sequence|paths"]
    toc_object_entries_show_parents: hide
    myst_heading_anchors: 3
    # Without this, MathJax prints an undefined command in red, and reports no error.
    mathjax3_config:
      tex:
        packages: { "[-]": [noundefined] }
