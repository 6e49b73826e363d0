// Package observe shows what retries do: [Log] writes them to a slog.Logger,
// and [Stats] counts them. Both are made of retry.Hooks, so they work with
// every decorator and with package retryhttp.
//
// Neither records a result or an argument. They do record the message of an
// error, so keep secrets out of the errors that your function returns.
package observe
