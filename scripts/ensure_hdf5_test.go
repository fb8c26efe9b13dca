// Package scripts_test runs the set-up scripts against stand-ins for the system's tools.
package scripts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEnsureHDF5(t *testing.T) {
	const (
		root     = "echo 0"
		user     = "echo 1000"
		installs = `echo "${0##*/} $*" >>"$DIR/calls"`
		apt      = "apt-get update\napt-get install -y --no-install-recommends libhdf5-dev\n"
	)
	for name, c := range map[string]struct {
		tools       map[string]string
		ok          bool
		calls, says string
	}{
		"present":       {map[string]string{"cc": "true", "id": root, "apt-get": installs}, true, "", ""},
		"apt":           {map[string]string{"id": root, "apt-get": installs}, true, apt, "about to run: apt-get update"},
		"dnf with sudo": {map[string]string{"id": user, "dnf": installs, "sudo": `[ "$1" = -n ] || "$@"`}, true, "dnf install -y hdf5-devel\n", "sudo dnf"},
		"pacman":        {map[string]string{"id": root, "pacman": installs}, true, "pacman -S --needed --noconfirm hdf5\n", "about to run"},
		"zypper":        {map[string]string{"id": root, "zypper": installs}, true, "zypper --non-interactive install hdf5-devel\n", "about to run"},
		"brew":          {map[string]string{"id": user, "brew": installs}, true, "brew install hdf5\n", "about to run: brew"},
		"no sudo":       {map[string]string{"id": user, "dnf": installs}, false, "", "\n    sudo dnf install -y hdf5-devel\n"},
		"no password":   {map[string]string{"id": user, "dnf": installs, "sudo": "false"}, false, "", "needs a password"},
		"no manager":    {map[string]string{"id": root}, false, "", "conda install"},
		"install fails": {map[string]string{"id": root, "dnf": "false"}, false, "", "the installation failed"},
		"still missing": {map[string]string{"id": root, "dnf": "true"}, false, "", "CGO_CFLAGS"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if c.tools["cc"] == "" {
				c.tools["cc"] = `[ -e "$DIR/calls" ]`
			}
			for tool, body := range c.tools {
				if err := os.WriteFile(filepath.Join(dir, tool), []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			script := exec.CommandContext(t.Context(), "/bin/sh", "ensure-hdf5.sh")
			script.Env = []string{"PATH=" + dir, "DIR=" + dir}
			out, err := script.CombinedOutput()
			calls, _ := os.ReadFile(filepath.Join(dir, "calls"))
			if (err == nil) != c.ok || string(calls) != c.calls || !strings.Contains(string(out), c.says) || c.says == "" && len(out) > 0 {
				t.Errorf("got %v after the calls %q, saying:\n%s", err, calls, out)
			}
		})
	}
}
