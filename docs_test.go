package retrying_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/retrying/retrying/internal/testkit"
)

var (
	goBlock   = regexp.MustCompile("(?s)```go\n(.*?)```")
	code      = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	localLink = regexp.MustCompile(`\]\(([^):#]+)[^):]*\)`)
)

func read(path string) string { return string(testkit.Must(os.ReadFile(path))) }

func pages() []string { return append(testkit.Must(filepath.Glob("docs/*.md")), "README.md") }

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// A snippet is a whole program, which is run here, or an excerpt of an example
// that go test runs.
func TestEverySnippetInTheDocumentationRuns(t *testing.T) {
	var examples string
	for _, path := range testkit.Must(filepath.Glob("*/example*_test.go")) { // in the nested modules too
		examples += squeeze(read(path))
	}
	for _, page := range pages() {
		for _, block := range goBlock.FindAllStringSubmatch(read(page), -1) {
			if snippet := block[1]; strings.HasPrefix(snippet, "package main") {
				runProgram(t, snippet)
			} else if !strings.Contains(examples, squeeze(snippet)) {
				t.Errorf("%s has a snippet that is in no example:\n%s", page, snippet)
			}
		}
	}
}

// runProgram runs main in a synctest bubble, and checks its "// Output:" comment.
func runProgram(t *testing.T, program string) {
	t.Helper()
	const harness = `package main
		import ("testing"; "testing/synctest")
		func Test(t *testing.T) { synctest.Test(t, func(*testing.T) { main() }) }`
	dir := t.TempDir()
	main, test := filepath.Join(dir, "main.go"), filepath.Join(dir, "main_test.go")
	testkit.Is(t, errors.Join(os.WriteFile(main, []byte(program), 0o600), os.WriteFile(test, []byte(harness), 0o600)), nil)

	_, want, _ := strings.Cut(program, "// Output: ")
	want, _, _ = strings.Cut(want, "\n")
	out, err := exec.Command("go", "test", "-v", main, test).CombinedOutput()
	if err != nil || want == "" || !slices.Contains(strings.Split(string(out), "\n"), want) {
		t.Errorf("want the line %q from\n%s\nGot %v:\n%s", want, program, err, out)
	}
}

func TestLinksInTheDocumentationLeadSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, link := range localLink.FindAllStringSubmatch(code.ReplaceAllString(read(page), ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			testkit.Is(t, err, nil)
		}
	}
}
