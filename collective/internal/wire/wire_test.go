package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newConfig(process, processes int) Config {
	failed, fail := context.WithCancelCause(context.Background())
	return Config{
		Hello: Hello{Version: "1", Process: process, Processes: processes, Ranks: 1, Host: "here"},
		Job:   "job", Timeout: 1e9, Failed: failed, Fail: fail, Log: slog.New(slog.DiscardHandler),
	}
}

type joined struct {
	*Link
	err error
}

func background(t *testing.T, join func() (*Link, error)) chan joined {
	result, own := make(chan joined, 1), make(chan *Link, 1)
	go func() {
		link, err := join()
		own <- link
		result <- joined{link, err}
	}()
	t.Cleanup(func() {
		if link := <-own; link != nil {
			link.Close()
		}
	})
	return result
}

func startHub(t *testing.T, processes int) (Ticket, chan joined) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ticket := Ticket{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, Secret: "secret", Final: true}
	return ticket, background(t, func() (*Link, error) { return Host(t.Context(), listener, ticket.Secret, newConfig(0, processes)) })
}

func dial(t *testing.T, ticket Ticket, config Config) chan joined {
	return background(t, func() (*Link, error) { return Dial(t.Context(), func() (Ticket, error) { return ticket, nil }, config) })
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestStraysNeitherStopNorJoinTheJob(t *testing.T) {
	ticket, hub := startHub(t, 2)
	stray := func(message []byte) net.Conn {
		conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.ParseIP(ticket.Host), Port: ticket.Port})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_, _ = conn.Write(message)
		return conn
	}
	oldest := stray(nil)
	for range 270 {
		stray([]byte("G"))
	}
	stray(bytes.Repeat([]byte{0xff}, 1<<20))
	if said, _ := io.ReadAll(oldest); len(said) > len(greeting)+nonceBytes {
		t.Errorf("a silent stranger was told %q", said)
	}

	wrongSecret, otherJob := ticket, newConfig(1, 2)
	wrongSecret.Secret, otherJob.Job = "guess", "another"
	wantError(t, (<-dial(t, wrongSecret, newConfig(1, 2))).err, "has another secret")
	wantError(t, (<-dial(t, ticket, otherJob)).err, "belongs to another job")

	oversized, err := ticket.connect(t.Context(), "job")
	if err != nil {
		t.Fatal(err)
	}
	defer oversized.Close()
	_ = newFrame(kindHello, 0, mostHello+1).write(oversized, new([headerBytes]byte))
	if said, _ := io.ReadAll(oversized); len(said) > 0 {
		t.Errorf("an oversized hello was answered with %q", said)
	}

	if err := errors.Join((<-dial(t, ticket, newConfig(1, 2))).err, (<-hub).err); err != nil {
		t.Fatal(err)
	}
}

func TestHubMustProveTheSecretToo(t *testing.T) {
	caller, impostor := net.Pipe()
	defer caller.Close()
	go func() {
		_, _ = impostor.Write(append([]byte(greeting), nonce()...))
		answer := make([]byte, 2*nonceBytes)
		_, _ = io.ReadFull(impostor, answer)
		_, _ = impostor.Write(answer[nonceBytes:])
	}()
	if err := (credentials{"secret", "job"}).answer(caller); !errors.Is(err, errWrongSecret) {
		t.Errorf("a proof sent back gave %v", err)
	}
}

func TestVersionsMustMatch(t *testing.T) {
	ticket, hub := startHub(t, 2)
	config := newConfig(1, 2)
	config.Hello.Version = "2"
	wantError(t, (<-dial(t, ticket, config)).err, "runs version 2, but rank 0 runs 1")
	wantError(t, (<-hub).err, "runs version 2, but rank 0 runs 1")
}

func TestClosedConnectionNamesTheRankToAll(t *testing.T) {
	for victim, want := range []string{"rank 0 (process 0 on here) died", "rank 1 (process 0 on here) died"} {
		ticket, hub := startHub(t, 3)
		one, two := dial(t, ticket, newConfig(1, 3)), dial(t, ticket, newConfig(2, 3))
		links := []joined{<-hub, <-one, <-two}
		links[victim].over.Store(true)
		for _, p := range links[victim].others() {
			p.conn.Close()
		}
		for process, link := range links {
			if process != victim {
				wantError(t, link.Leave(), want)
			}
		}
	}
}

func TestTicketThatOthersCanReadIsRefused(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "new", "ticket"), Ticket{Host: "h", Port: 1, Secret: "s"}
	if err := want.Publish(path); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadTicket(path); got != want || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if err := os.Chmod(path, 0o640); err != nil {
		t.Fatal(err)
	}
	_, err := ReadTicket(path)
	wantError(t, err, "not private")
}

// FuzzMessages feeds both ends whatever a proven peer might send.
func FuzzMessages(f *testing.F) {
	for kind, payload := range map[kind]string{
		kindWelcome: `{"Ranks":[1,1],"Timeout":5}`, kindBeat: `[{"Lanes":[{"Name":"a","Ticks":1}]}]`,
		kindData: strings.Repeat("\x00", 41), kindFail: "x", kindBye: "",
	} {
		var stream bytes.Buffer
		for range 2 {
			_ = frameOf(kind, 1, []byte(payload)).write(&stream, new([headerBytes]byte))
		}
		f.Add(stream.Bytes())
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if (credentials{"secret", "job"}).challenge(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(stream), io.Discard}) == nil {
			t.Fatal("admitted without the secret")
		}
		for process, door := range []*door{{}, nil} {
			link, p := newLink(newConfig(process, 2), 2-process), newPeer(nil, Hello{})
			link.door = door
			for in := bytes.NewReader(stream); ; {
				frame, err := readFrame(in, new([headerBytes]byte), 1<<16)
				if err != nil {
					break
				}
				describeOp(frame.payload)
				if link.handle(p, frame) == nil && link.started && link.Layout.Processes() != 2 {
					t.Fatalf("accepted the layout %v", link.Layout)
				}
			}
		}
	})
}
