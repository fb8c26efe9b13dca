package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func wantOld(t *testing.T) {
	t.Helper()
	if got := string(must(os.ReadFile("out.hdf"))); got != "old" {
		t.Fatalf("the old file now holds %.20q", got)
	}
}

func TestOnlyForceOverwrites(t *testing.T) {
	inNewFolder(t, 10)
	create(t, "out.hdf", "old")
	dump(t, "in.hdf", "out.hdf").want(t, 1, "out.hdf already exists: give --force")
	wantOld(t)
	dump(t, "in.hdf", "in.hdf", "--force", "--start_seq", "7").want(t, 0, "3 of 10")
	if got := read(t, "in.hdf"); got.Len() != 3 || got.Tags.At(0) != "7" {
		t.Errorf("a file dumped onto itself has %d examples", got.Len())
	}
}

// A limit on file size makes a write fail as a full disk would, at any chosen byte.
func TestAFailedWriteAnywhereLeavesTheOldFile(t *testing.T) {
	inNewFolder(t, 3000)
	for _, compress := range []string{"none", "gzip"} {
		dump(t, "in.hdf", "out.hdf", "--force", "--compress", compress).want(t, 0, "3000 of 3000")
		const blockBytes = 512
		blocks := (must(os.Stat("out.hdf")).Size() - 1) / blockBytes
		create(t, "out.hdf", "old")
		for _, limit := range []int64{0, 1, 5, blocks / 8, blocks / 4, blocks / 2, blocks * 3 / 4, blocks * 7 / 8, blocks} {
			prepare(t, fmt.Sprintf("ulimit -f %d; ", limit), "in.hdf", "out.hdf", "--force", "--compress", compress).
				want(t, 1, "^hdf-dump: cannot write out.hdf: file too large\n$")
			wantOld(t)
			wantFiles(t, "in.hdf", "out.hdf")
		}
	}
}

// startHeld starts a dump that cannot end before its input is closed, and waits until it is writing.
func startHeld(t *testing.T, args ...string) (p *process, finish func()) {
	p = dump(t, append([]string{"-", "out.hdf"}, args...)...)
	input := must(p.StdinPipe())
	check(t, p.Start())
	must(input.Write([]byte("a\tb\n" + strings.Repeat("some text\tand more\n", 100_000))))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if info, err := os.Stat(".out.hdf.partial"); err == nil && info.Size() > 0 {
			return p, func() { input.Close() }
		}
		if time.Now().After(deadline) {
			t.Fatal("the dump never began to write")
		}
	}
}

func TestASignalLeavesTheOldFile(t *testing.T) {
	inNewFolder(t, 10)
	create(t, "out.hdf", "old")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p, _ := startHeld(t, "--force")
		check(t, p.Process.Signal(signal))
		p.want(t, 128+int(signal), "")
		wantOld(t)
		wantFiles(t, "in.hdf", "out.hdf")
	}

	p, _ := startHeld(t, "--force")
	check(t, p.Process.Kill())
	p.want(t, -1, "")
	wantOld(t)
	dump(t, "in.hdf", "out.hdf", "--force").want(t, 0, "10 of 10")
	wantFiles(t, "in.hdf", "out.hdf")
}

func TestASecondWriter(t *testing.T) {
	inNewFolder(t, 10)
	first, finish := startHeld(t)
	dump(t, "in.hdf", "out.hdf", "--force").want(t, 1, "another process is writing it")
	finish()
	first.want(t, 0, "wrote 100000 ")
	if n := read(t, "out.hdf").Len(); n != 100_000 {
		t.Errorf("%d examples", n)
	}

	check(t, os.Remove("out.hdf"))
	first, finish = startHeld(t)
	create(t, "out.hdf", "old")
	finish()
	first.want(t, 1, "already exists")
	wantOld(t)
	wantFiles(t, "in.hdf", "out.hdf")
}
