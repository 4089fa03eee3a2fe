package marker

import "sync"

// largeBody is the size from which fresh memory costs about as much as filling it.
const largeBody = 128 << 10

var spareBodies sync.Pool

// newBody returns memory that the caller must overwrite.
func newBody(size int) []byte {
	if size < largeBody {
		return make([]byte, size)
	}
	if spare, ok := spareBodies.Get().(*[]byte); ok && cap(*spare) >= size {
		return (*spare)[:size]
	}
	return make([]byte, size, size+largeBody) // the next may be a little larger
}

// Recycle offers the memory of a body, which nothing uses any more, to later ones.
func Recycle(body []byte) {
	if cap(body) >= largeBody {
		spareBodies.Put(&body)
	}
}
