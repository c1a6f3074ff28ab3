package cgroup

import "testing"

func TestPlacement(t *testing.T) {
	stays, moves, ends := placement{lasts: true}, placement{scope: true, lasts: true}, placement{scope: true}
	for name, test := range map[string]struct {
		login login
		want  placement
	}{
		"a system service":             {login{reachable: true}, stays},
		"root through sudo":            {login{under: true, inSession: true, root: true, kills: true}, moves},
		"a session that logind spares": {login{under: true, inSession: true, ours: true, reachable: true}, stays},
		"a session that logind kills":  {login{under: true, inSession: true, ours: true, reachable: true, kills: true}, ends},
		"a user who lingers":           {login{under: true, inSession: true, ours: true, reachable: true, lingers: true}, moves},
		"lingering with no bus":        {login{under: true, inSession: true, ours: true, lingers: true, kills: true}, placement{}},
		"a desktop's terminal":         {login{under: true, ours: true, reachable: true}, ends},
		"su in a session that is kept": {login{under: true, inSession: true}, stays},
	} {
		if got := test.login.placement(); got != test.want {
			t.Errorf("%s: %+v, want %+v", name, got, test.want)
		}
	}
}
