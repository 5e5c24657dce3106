site_name: AIOps
site_dir: build/manual
use_directory_urls: false
# Highlighting would load a script from another host.
theme: {name: readthedocs, highlightjs: false}
extra_css: [tables.css]
hooks: [tools/mkdocs_hook.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Contents: index.md
  - Use it:
      - try-it.md
      - connect.md
      - alerts.md
      - on-call.md
      - respond.md
      - diagnosis.md
      - fix.md
      - runbooks.md
      - learn.md
      - api.md
  - Run it:
      - production.md
      - access.md
  - Extend it:
      - integrations.md
      - development.md
      - benchmarks.md
  # The hook puts each integration's README before this section.
  - Reference:
      - glossary.md
      - reference/integrations.md
      - reference/configuration.md
      - reference/environment.md
      - reference/commands.md
      - reference/signs.md
      - reference/probes.md
      - reference/actions.md
      - reference/runbooks.md
      - reference/limits.md
      - changelog.md
