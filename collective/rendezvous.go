package collective

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gopipe/gopipe/collective/internal/launch"
	"github.com/gopipe/gopipe/collective/internal/mpi"
	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/collective/internal/wire"
	"github.com/gopipe/gopipe/device"
)

// rendezvous gets process 0's address and the job's secret to every process: through MPI where
// there is one, else from the environment, with a file in the shared folder for what that lacks.
type rendezvous struct {
	place       launch.Place
	dir, secret string
	world       *mpi.World
	config      wire.Config
	published   bool
}

func (r *rendezvous) connect(ctx context.Context) (*wire.Link, error) {
	if r.needsFile() && r.dir == "" {
		return nil, errors.New("the processes have no shared folder in which to meet: give an output folder, or set GOPIPE_SECRET and GOPIPE_PORT")
	}
	if r.place.Process == 0 {
		return r.host(ctx)
	}
	if r.world == nil {
		return wire.Dial(ctx, r.findTicket, r.config)
	}
	ticket, err := r.shareByMPI(ctx, wire.Ticket{})
	if err != nil {
		return nil, err
	}
	return wire.Dial(ctx, func() (wire.Ticket, error) { return ticket, nil }, r.config)
}

func (r *rendezvous) needsFile() bool {
	return r.world == nil && (r.secret == "" || r.place.Port == 0 || r.place.Host == "")
}

func (r *rendezvous) path() string { return wire.TicketPath(r.dir, r.place.Job) }

func (r *rendezvous) findTicket() (ticket wire.Ticket, err error) {
	if r.needsFile() {
		ticket, err = wire.ReadTicket(r.path())
	}
	return wire.Ticket{
		Host: cmp.Or(r.place.Host, ticket.Host), Port: cmp.Or(r.place.Port, ticket.Port), Secret: cmp.Or(r.secret, ticket.Secret),
		Final: !r.needsFile(),
	}, err
}

func (r *rendezvous) host(ctx context.Context) (*wire.Link, error) {
	address := net.JoinHostPort(r.ownAddress(ctx), strconv.Itoa(r.place.Port))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, r.contest(ctx, address)
	}
	if err != nil {
		return nil, fmt.Errorf("rank 0 cannot listen: %w: set MASTER_ADDR or GOPIPE_ADDR to an address of rank 0's host", err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsLoopback() && r.place.LocalProcesses > 0 && !r.place.OneHost() {
		// Debian's /etc/hosts does this to a host's own name.
		r.config.Log.Warn(fmt.Sprintf("rank 0 listens on %v, which other hosts cannot reach: set GOPIPE_ADDR to its host's address on their network", bound))
	}
	ticket := wire.Ticket{Host: bound.IP.String(), Port: bound.Port, Secret: cmp.Or(r.secret, rand.Text())}
	if err := r.publish(ctx, ticket); err != nil {
		listener.Close()
		return nil, err
	}
	return wire.Host(ctx, listener, ticket.Secret, r.config)
}

// contest asks whoever holds the port whether it is a second rank 0, which would else wait in vain.
func (r *rendezvous) contest(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if link, _ := wire.Dial(ctx, r.findTicket, r.config); link != nil {
		link.Close()
	}
	return cmp.Or(context.Cause(r.config.Failed),
		fmt.Errorf("rank 0 cannot listen on %s, which is in use: choose another port with MASTER_PORT or GOPIPE_PORT", address))
}

func (r *rendezvous) publish(ctx context.Context, ticket wire.Ticket) error {
	if r.world != nil {
		_, err := r.shareByMPI(ctx, ticket)
		return err
	}
	if !r.needsFile() {
		return nil
	}
	if r.secret != "" {
		ticket.Secret = ""
	}
	if err := ticket.Publish(r.path()); err != nil {
		return fmt.Errorf("rank 0 cannot leave the job's secret in the output folder: %w", err)
	}
	r.published = true
	return nil
}

func (r *rendezvous) unpublish() {
	if r.published {
		os.Remove(r.path())
	}
}

func (r *rendezvous) shareByMPI(ctx context.Context, ticket wire.Ticket) (wire.Ticket, error) {
	text, err := json.Marshal(ticket)
	length := []int64{int64(len(text))}
	broadcast := func(data []byte) error {
		op := round.Op{Name: "rendezvous", Kind: round.Broadcast, Type: device.Uint8, Len: len(data)}
		return r.world.Run(round.Wait{Job: r.config.Failed, Caller: ctx}, op, data)
	}
	if err = cmp.Or(err, broadcast(device.Bytes(length))); err == nil {
		text = append(text, make([]byte, length[0])...)[:length[0]]
		err = broadcast(text)
	}
	if err != nil {
		return ticket, fmt.Errorf("rank 0's address did not arrive through MPI: %w", err)
	}
	ticket.Final = true
	err = json.Unmarshal(text, &ticket)
	return ticket, err
}

// ownAddress is where to listen. If no launcher says, that is loopback where it reaches everyone,
// else the interface that the host's name resolves to, else the first.
func (r *rendezvous) ownAddress(ctx context.Context) string {
	const loopback = "127.0.0.1"
	if r.place.Host != "" || r.place.OneHost() {
		return cmp.Or(r.place.Host, loopback)
	}
	named, _ := net.DefaultResolver.LookupIP(ctx, "ip", r.config.Hello.Host) // a preference only
	addresses, _ := net.InterfaceAddrs()
	first := ""
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			if slices.ContainsFunc(named, network.IP.Equal) {
				return network.IP.String()
			}
			first = cmp.Or(first, network.IP.String())
		}
	}
	return cmp.Or(first, loopback)
}
