package verbatim_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"verbatim"
)

func TestLinksAndTheirLog(t *testing.T) {
	defer verbatim.SetLogger(nil)
	for _, link := range []string{"libssh2", "openssh"} {
		file := must(os.Create(filepath.Join(t.TempDir(), "log")))
		verbatim.SetLogger(slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug})))
		client := newClient(t, verbatim.Link(link))
		equal(t, must(client.Run(t.Context(), "openssh", "true")).Target.Link, link)
		equal(t, must(client.Run(t.Context(), "suspended@rogue", "close")).RetrySafe, true)
		logged := string(must(os.ReadFile(file.Name())))
		equal(t, strings.Contains(logged, `level=DEBUG msg="openssh: link: `+link), true)
		equal(t, strings.Contains(logged, `level=INFO msg="rogue: This account is suspended."`), true)
	}
}
