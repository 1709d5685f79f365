site_name: pointasnl-tf
site_dir: build/site
strict: true
use_directory_urls: false # So that the site opens from the disk.
exclude_docs: "*.py*"
hooks: [docs/reference.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from another host.

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/reference.py:CallArguments]
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
              warn_unknown_params: false # tests/test_docstrings.py checks them, inherited ones too.
            docstring_section_style: list
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start: [index.md, installing.md]
  - Tutorials: [tutorials/command_line.md, tutorials/notebook.md, tutorials/serving.md]
  - How to:
      - airborne.md
      - surveys.md
      - own_data.md
      - benchmark_sets.md
      - papers.md
      - python_api.md
      - command_line.md
      - serving.md
      - scaling.md
      - gpu.md
  - Background: [scenes.md, results.md, performance.md, architecture.md]
  - Reference:
      - formats.md
      - reference/commands.md
      - reference/tasks.md
      - reference/workflows.md
      - reference/clouds.md
      - reference/models.md
      - reference/layers.md
      - reference/ops.md
      - reference/pipelines.md
      - reference/training.md
      - reference/data_prep.md
