package sharding_test

import (
	"fmt"
	"log"

	"github.com/gopipe/gopipe/sharding"
)

func Example() {
	index := &sharding.Index{Len: 6, Fields: []sharding.Lengths{{Field: "data", Values: []int32{5, 2, 9, 3, 2, 4}}}}
	config := sharding.Config{Order: "sorted", Batch: sharding.Limits{MaxTokens: 10}}
	plan, err := sharding.NewPlan(index, config, sharding.Job{Ranks: 2}, 1)
	if err != nil {
		log.Fatal(err)
	}
	for rank := range 2 {
		schedule, err := plan.Rank(rank)
		if err != nil {
			log.Fatal(err)
		}
		for step := 1; step <= schedule.Steps(); step++ {
			for _, batch := range schedule.AppendStep(nil, step) {
				fmt.Println("rank", rank, "step", step, batch.Entries)
			}
		}
	}
	// Output:
	// rank 0 step 1 [1 4 3]
	// rank 0 step 2 [2]
	// rank 1 step 1 [5 0]
}
