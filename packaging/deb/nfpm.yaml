# packaging/build.sh sets the variables.
name: hookproxy
version: ${VERSION}
version_schema: none
arch: ${ARCH}
section: net
priority: optional
maintainer: hookproxy
description: |
  shared MySQL, Redis and HTTP connections for unmodified PHP
  A local proxy for PHP-FPM. It answers logins and other set-up locally, and
  runs the scripts' calls on a few shared upstream connections.
depends: [passwd, init-system-helpers]
recommends: [ca-certificates]
umask: 0o022

contents:
  - {src: "${BINARY}", dst: /usr/bin/hookproxy, expand: true, file_info: {mode: 0o755}}
  - {src: packaging/deb/config.toml, dst: /etc/hookproxy/config.toml, type: config|noreplace}
  - {src: packaging/deb/hookproxy.service, dst: /lib/systemd/system/hookproxy.service}
  - {src: packaging/deb/tmpfiles.conf, dst: /usr/lib/tmpfiles.d/hookproxy.conf}
  - {src: build/package/completion.bash, dst: /usr/share/bash-completion/completions/hookproxy}
  - {src: build/package/completion.zsh, dst: /usr/share/zsh/vendor-completions/_hookproxy}
  - {src: build/package/completion.fish, dst: /usr/share/fish/vendor_completions.d/hookproxy.fish}
  - {src: docs/*.md, dst: /usr/share/doc/hookproxy/docs/}

scripts:
  postinstall: packaging/deb/postinst
  preremove: packaging/deb/prerm
  postremove: packaging/deb/postrm
