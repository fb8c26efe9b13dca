// Package console is what the commands share of the terminal: exit statuses, signals, log lines and
// progress bars. Results go to stdout; everything written here is meant for stderr.
package console
