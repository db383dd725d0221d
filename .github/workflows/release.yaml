# Builds what a release holds, and attaches it to a draft. See docs/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04 }
          - { arch: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Check the tag against each version
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          for file in Cargo.toml sdk/python/pyproject.toml; do
            grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" "$file" || { echo "$file has another version"; exit 1; }
          done
          grep -F "\"version\": \"${GITHUB_REF_NAME#v}\"" sdk/typescript/package.json

      - name: Build the image
        run: |
          mkdir dist
          docker build --file deploy/Dockerfile --tag "sayso:$VERSION" .
          docker run --rm "sayso:$VERSION" --version
          docker save "sayso:$VERSION" | gzip >"dist/sayso-$VERSION-image-$ARCH.tar.gz"

      # The image's glibc is older than the runner's, so its binary runs on more systems.
      - name: Take the binary from the image
        run: |
          docker cp "$(docker create "sayso:$VERSION"):/usr/local/bin/sayso" sayso
          tar --create --gzip --file "dist/sayso-$VERSION-linux-$ARCH.tar.gz" sayso

      - name: Build the wheels, and start a sidecar from the platform wheel
        run: |
          python -m pip wheel --no-deps --wheel-dir dist ./sdk/python
          wheel=$(python sdk/python/scripts/platform_wheel.py dist/sayso-*-any.whl sayso)
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$wheel"
          "$RUNNER_TEMP/venv/bin/python" -c 'from sayso.testing import Sidecar
          with Sidecar() as sidecar: assert sidecar.client.approvals() == []'

      - name: Keep one copy of the pure wheel
        if: matrix.arch != 'x86_64'
        run: rm dist/sayso-*-any.whl

      - name: Pack the npm package
        if: matrix.arch == 'x86_64'
        working-directory: sdk/typescript
        run: npm ci --ignore-scripts && npm pack --pack-destination ../../dist

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum sayso-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
