package config

import (
	"log/slog"
	"os"

	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// Logger returns the process's logger. Call flush before the process ends.
func (l Logging) Logger() (log *slog.Logger, flush func()) {
	out := telemetry.NewLogWriter(os.Stderr)
	options := &slog.HandlerOptions{Level: l.LogLevel}
	stat, err := os.Stderr.Stat()
	terminal := err == nil && stat.Mode()&os.ModeCharDevice != 0
	if l.LogFormat == "text" || l.LogFormat == "auto" && terminal {
		return slog.New(slog.NewTextHandler(out, options)), out.Flush
	}
	return slog.New(slog.NewJSONHandler(out, options)), out.Flush
}
