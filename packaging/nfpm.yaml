# build.sh runs nfpm inside each unpacked Linux archive.
name: sparsedge
version: ${VERSION}
arch: ${ARCH}
section: graphics
priority: optional
maintainer: Sparsedge maintainers <maintainers@users.noreply.sparsedge.example>
homepage: https://github.com/sparsedge/sparsedge
license: MIT
description: |-
  sparse features from images and camera frames
  edge encodes files and camera streams on the device. edge-export turns a
  trained encoder into a model for it, and edge-train learns one from images.
suggests: [ffmpeg, rpicam-apps]
contents:
  - {src: edge, dst: /usr/bin/edge}
  - {src: edge-export, dst: /usr/bin/edge-export}
  - {src: edge-train, dst: /usr/bin/edge-train}
  - {src: sparsedge-camera.service, dst: /usr/lib/systemd/system/sparsedge-camera.service}
  - {src: completions/edge.bash, dst: /usr/share/bash-completion/completions/edge}
  - {src: completions/edge-export.bash, dst: /usr/share/bash-completion/completions/edge-export}
  - {src: completions/edge-train.bash, dst: /usr/share/bash-completion/completions/edge-train}
  - {src: completions/*.fish, dst: /usr/share/fish/vendor_completions.d/}
  - {src: LICENSE, dst: /usr/share/doc/sparsedge/copyright}
  - {src: NOTICES, dst: /usr/share/doc/sparsedge/NOTICES}
  - {src: README.md, dst: /usr/share/doc/sparsedge/README.md}
  - {src: CHANGELOG.md, dst: /usr/share/doc/sparsedge/CHANGELOG.md}
  - {src: docs, dst: /usr/share/doc/sparsedge/docs, type: tree}
scripts:
  preremove: ../prerm
  postremove: ../postrm
