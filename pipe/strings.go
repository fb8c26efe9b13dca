package pipe

// Strings is a list of strings in one reused block of memory. The zero value is empty.
type Strings struct {
	bytes []byte
	ends  []int
}

// Len returns the number of strings.
func (s *Strings) Len() int { return len(s.ends) }

// Reset empties the list and keeps its memory.
func (s *Strings) Reset() { s.bytes, s.ends = s.bytes[:0], s.ends[:0] }

// Append adds a copy of text.
func (s *Strings) Append(text []byte) {
	s.bytes = append(s.bytes, text...)
	s.ends = append(s.ends, len(s.bytes))
}

// AppendString adds a copy of text.
func (s *Strings) AppendString(text string) {
	s.bytes = append(s.bytes, text...)
	s.ends = append(s.ends, len(s.bytes))
}

// Bytes returns string i without copying. It is valid until the next Reset.
func (s *Strings) Bytes(i int) []byte {
	start := 0
	if i > 0 {
		start = s.ends[i-1]
	}
	return s.bytes[start:s.ends[i]:s.ends[i]]
}

// At returns a copy of string i.
func (s *Strings) At(i int) string { return string(s.Bytes(i)) }
