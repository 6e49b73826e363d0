version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, revive]
  settings:
    errcheck:
      exclude-functions: # output to a terminal, and closing bodies and sockets
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*github.com/redis/go-redis/v9.Client).Close
        - (*github.com/redis/go-redis/v9.ClusterClient).Close
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
