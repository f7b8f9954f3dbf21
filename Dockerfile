# The `platform` program, with the C library and certificates, and no shell.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --package platform-cli

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/platform /usr/local/bin/platform
# By number, so that an orchestrator can tell that it is not root.
USER 65532:65532
WORKDIR /etc/platform
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/platform"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
