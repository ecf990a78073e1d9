# From the root of the checkout: docker build -f packaging/Dockerfile -t hookproxy .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=0.0.0
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/hookproxy ./cmd/hookproxy \
 && mkdir -p /out/empty /out/tmp/tmp && chmod 1777 /out/tmp/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/hookproxy /usr/bin/hookproxy
COPY --from=build /out/tmp /
COPY --from=build --chown=65532:65532 /out/empty /var/lib/hookproxy
COPY --from=build --chown=65532:65532 /out/empty /run/hookproxy
COPY packaging/container.toml /etc/hookproxy/config.toml
USER 65532:65532
HEALTHCHECK --interval=10s CMD ["/usr/bin/hookproxy", "status"]
ENTRYPOINT ["/usr/bin/hookproxy"]
CMD ["run"]
