// Package gostreams joins pipe's streams to github.com/reugn/go-streams.
//
// go-streams has no errors and no cancellation, and its goroutines end only when their input closes
// and their output is read. These adapters supply both: elements travel as they are, so any Source,
// Flow or Sink fits; an element that is an error ends the stream that receives it; and whatever stops
// early first closes the input and then drains the output.
package gostreams
