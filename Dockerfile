FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X main.version=${VERSION}" -o /relapse ./cmd/relapse

# Go stays, to build components. micromamba fetches the local target's control
# plane in seconds, where a build takes minutes.
FROM golang:1.26-bookworm
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/micromamba
COPY --from=build /relapse /usr/local/bin/relapse
RUN useradd --uid 65532 --user-group --create-home relapse
USER 65532:65532
ENV HOME=/home/relapse GOPATH=/home/relapse/go
WORKDIR /home/relapse
ENTRYPOINT ["relapse"]
