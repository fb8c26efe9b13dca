// Package cpu is the device that computes on the host's processor. Importing it registers the driver "cpu".
package cpu
