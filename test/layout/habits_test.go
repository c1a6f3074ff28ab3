package layout

import (
	"go/ast"
	"go/types"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestOnlyTheFrontPrints(t *testing.T) {
	excused := map[string]string{
		"box/plan/secrets.go":          "lends stderr to a password manager",
		"driver/engine/relay_linux.go": "speaks its protocol on stdout",
		"sys/userns/role.go":           "is the main function of a child process",
	}
	printers := []string{"fmt.Print", "fmt.Printf", "fmt.Println", "os.Stdout", "os.Stderr"}
	for name, file := range sources(t) {
		if layerOf(name) == "front" || excused[name] != "" {
			continue
		}
		for node := range ast.Preorder(file) {
			if used, ok := node.(*ast.SelectorExpr); ok && slices.Contains(printers, types.ExprString(used)) {
				t.Errorf("%s uses %s: return the value, or take a writer", name, types.ExprString(used))
			}
		}
	}
}

func TestOnlyPackageGitRunsGit(t *testing.T) {
	for name, file := range sources(t) {
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok || path.Dir(name) == "git" || !strings.HasPrefix(types.ExprString(call.Fun), "exec.Command") {
				continue
			}
			if slices.ContainsFunc(call.Args, func(argument ast.Expr) bool { return types.ExprString(argument) == `"git"` }) {
				t.Errorf("%s starts git itself: use a profile of package git", name)
			}
		}
	}
}
