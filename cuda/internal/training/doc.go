// Package training holds the tests in which the real command trains on the stand-in for a GPU.
package training
