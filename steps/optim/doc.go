// Package optim has the settings of the optimizer and of the learning-rate schedule.
package optim
