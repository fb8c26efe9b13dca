package graph

import "github.com/gopipe/gopipe/device"

// Table is a constant float32 matrix with a row for each position, such as sinusoids.
// The host computes it, so that every device has the same bits.
type Table struct {
	Cols int
	Fill func(position int, row []float32)
}

// Table returns t with a row for every position of the layer's output.
func (p *Pass) Table(t *Table) device.Buffer {
	positions := max(p.OutputLayout().Longest, p.run.Position()+1)
	table := p.tables[t]
	if !table.IsNone() && table.Len() >= positions*t.Cols {
		return table
	}
	// A narrow table is cheap enough to begin with more rows than most data needs.
	rows := max(2*positions, min(max(32<<10/max(t.Cols, 1), 64), 512))
	values := make([]float32, rows*t.Cols)
	for position := range rows {
		t.Fill(position, values[position*t.Cols:][:t.Cols])
	}
	p.run.Tables.Put(table)
	table = p.run.Tables.Get(device.Float32, len(values))
	p.run.Stream.Upload(table, device.Bytes(values))
	p.tables[t] = table
	return table
}
