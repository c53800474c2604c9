name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      publish:
        description: Publish the book to GitHub Pages
        type: boolean
        default: true

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: bash .ci/run
        env:
          BOOK_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - uses: actions/upload-artifact@v7
        with:
          name: notebooks
          path: _build/html/downloads/notebooks.zip

  # Needs Settings > Pages > Source: GitHub Actions. With the repository variable PUBLISH_BOOK
  # set to true, every push to main publishes.
  publish:
    if: inputs.publish || (github.event_name == 'push' && vars.PUBLISH_BOOK == 'true')
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: notebooks
          path: ${{ runner.temp }}
      - name: Put the chapters where Colab can open them
        run: bash tools/push_notebooks.sh "$RUNNER_TEMP/notebooks.zip"
        env:
          GIT_AUTHOR_NAME: github-actions[bot]
          GIT_AUTHOR_EMAIL: github-actions[bot]@users.noreply.github.com
          GIT_COMMITTER_NAME: github-actions[bot]
          GIT_COMMITTER_EMAIL: github-actions[bot]@users.noreply.github.com
      - id: pages
        uses: actions/deploy-pages@v5
