# Needs the repository variable REGISTRY, such as registry.example.com/team. See docs/releasing.md.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  binaries:
    needs: test
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'Linux'
        run: |
          rustup target add "$(uname -m)-unknown-linux-musl"
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_$(uname -m)_unknown_linux_musl=musl-gcc" >>"$GITHUB_ENV"
      - run: deploy/release binaries "$GITHUB_REF_NAME" dist
      - uses: actions/upload-artifact@v4
        with:
          name: binaries-${{ matrix.runner }}
          path: dist

  image:
    needs: test
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
      REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
    steps:
      - uses: actions/checkout@v4
      - run: deploy/release image "$GITHUB_REF_NAME"

  publish:
    needs: [binaries, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: binaries-*
          merge-multiple: true
          path: dist
      - run: deploy/release files "$GITHUB_REF_NAME" dist
        env:
          PROJECT_URL: ${{ github.server_url }}/${{ github.repository }}
      - run: deploy/release publish "$GITHUB_REF_NAME" dist
        env:
          GH_TOKEN: ${{ github.token }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
