# Publishes under whichever repository it runs in. `npm version` makes the tag.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
      - uses: azure/setup-helm@v5
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}

      - name: Pack the charts and the npm tarball
        run: >-
          scripts/pack-release "$GITHUB_REF_NAME" "ghcr.io/${GITHUB_REPOSITORY,,}" "$RUNNER_TEMP/release"
          "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/causes.md"

      # Nodes keep an image by its tag, so one version must never name two builds.
      - name: Refuse a version that is already released
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1; then
            echo "$GITHUB_REF_NAME is already released; make a new version" >&2
            exit 1
          fi

      - name: Publish the image, with its SBOM and provenance
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker buildx build --push --platform linux/amd64,linux/arm64 --sbom=true --provenance=mode=max \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --build-arg "KUBEREACH_RELEASE_IMAGE=$image" --tag "$image" .

      - name: Publish the charts
        run: for chart in "$RUNNER_TEMP"/release/charts/*.tgz; do helm push "$chart" "oci://ghcr.io/${GITHUB_REPOSITORY,,}/charts"; done

      - name: Publish the npm tarball, with the release's notes
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file "$RUNNER_TEMP/release/notes.md" "$RUNNER_TEMP"/release/*.tgz
