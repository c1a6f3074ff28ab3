package driver

import (
	"slices"
	"testing"
)

func TestResolvePath(t *testing.T) {
	for _, c := range []struct{ env, want []string }{
		{nil, []string{"PATH=/base"}},
		{[]string{"PATH=/image", "A=$PATH"}, []string{"A=$PATH", "PATH=/image"}},
		{[]string{"PATH=/first:$PATH", "PATH=${PATH}:/last"}, []string{"PATH=/first:/base:/last"}},
		{[]string{"PATH=/image", "PATH=/$PATHS:$PATH"}, []string{"PATH=/$PATHS:/image"}},
	} {
		if got := ResolvePath(c.env, "/base"); !slices.Equal(got, c.want) {
			t.Errorf("%q became %q, want %q", c.env, got, c.want)
		}
	}
}
