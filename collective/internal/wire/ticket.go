package wire

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// Ticket is what a process needs to join the hub.
type Ticket struct {
	Host   string `json:",omitempty"`
	Port   int
	Secret string `json:",omitempty"`
	// Final is set if the ticket cannot be an earlier job's, so that a refusal is not worth another try.
	Final bool `json:"-"`
}

// TicketPath returns where a job's ticket lies in a shared folder.
func TicketPath(dir, job string) string {
	digest := sha256.Sum256([]byte(job))
	return filepath.Join(dir, fmt.Sprintf(".rendezvous-%x", digest[:6]))
}

// Publish writes the ticket to a file that only this user can read.
func (t Ticket) Publish(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := checkPrivate(file); err != nil {
		return err
	}
	if _, err := file.Write(encode(t)); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// ReadTicket trusts only a file that nobody else could have read or written.
func ReadTicket(path string) (ticket Ticket, err error) {
	file, err := os.Open(path)
	if err != nil {
		return ticket, fmt.Errorf("%w; without a shared output folder, set GOPIPE_SECRET and GOPIPE_PORT", err)
	}
	defer file.Close()
	if err := checkPrivate(file); err != nil {
		return ticket, err
	}
	if err := json.NewDecoder(file).Decode(&ticket); err != nil {
		return ticket, fmt.Errorf("%s: %w", path, err)
	}
	return ticket, nil
}
