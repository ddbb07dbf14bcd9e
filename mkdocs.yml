site_name: localscore
site_description: LocalScore and TransFIRA for biometrics
use_directory_urls: false
theme:
  variant: classic
  font: false
  features: [navigation.sections, content.code.copy]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_options: {warn_missing_types: false}
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            heading_level: 3
            filters: ["!^_"]
markdown_extensions:
  - manual:Manual  # .ci/manual.py
  - tables
  - toc: {permalink: true}
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
  - pymdownx.arithmatex: {generic: true}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Quick start: index.md
  - Guides:
      - figures.md
      - sweeps.md
      - clusters.md
      - evaluate.md
      - watchlist.md
      - learned.md
      - groups.md
      - published.md
      - extending.md
      - predict.md
      - recognizability.md
      - images.md
  - Reference:
      - scoring.md
      - metrics.md
      - theory.md
      - files.md
      - papers.md
      - api.md
  - Measurements:
      - results.md
      - speed.md
  - Project:
      - architecture.md
      - responsible-use.md
      - changelog.md
