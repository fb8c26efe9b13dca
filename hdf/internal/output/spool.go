package output

// spool collects bytes whose place in the file is not known yet.
type spool struct {
	file *File
	// mayGoDirect is set for bytes that the file will hold just as they are.
	mayGoDirect bool
	buffer      []byte
	// flushed counts the bytes before the buffer. Unless they went direct, spilled says where each buffer lies.
	flushed int64
	spilled []int64
}

func (s *spool) size() int64 { return s.flushed + int64(len(s.buffer)) }

func (s *spool) write(data []byte) error {
	for {
		n := min(len(data), s.file.bufferSize-len(s.buffer))
		s.buffer, data = append(s.buffer, data[:n]...), data[n:]
		if len(data) == 0 {
			return nil
		}
		if err := s.flush(); err != nil {
			return err
		}
	}
}

func (s *spool) flush() (err error) {
	f := s.file
	if f.direct == nil && s.mayGoDirect && !f.finishing {
		f.direct = s
	}
	if f.direct == s {
		err = f.writeAt(s.buffer, alignment+s.flushed)
	} else {
		var at int64
		at, err = f.spillOut(s.buffer)
		s.spilled = append(s.spilled, at)
	}
	s.flushed += int64(len(s.buffer))
	s.buffer = s.buffer[:0]
	return err
}

// each passes the bytes that did not go direct to use, in pieces.
func (s *spool) each(use func(piece []byte) error) error {
	var piece []byte
	for _, at := range s.spilled {
		if piece == nil {
			piece = make([]byte, s.file.bufferSize)
		}
		if _, err := s.file.spill.ReadAt(piece, at); err != nil {
			return s.file.explain(err)
		}
		if err := use(piece); err != nil {
			return err
		}
	}
	return use(s.buffer)
}
