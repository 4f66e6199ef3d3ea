package dispatcher

import "sync"

// workers runs each task at once, on an idle goroutine if there is one. A new goroutine would grow its stack again for
// every request, which costs as much as signing it.
type workers struct {
	idle    chan func()
	stopped chan struct{}
	running sync.WaitGroup
}

func newWorkers() *workers { return &workers{idle: make(chan func()), stopped: make(chan struct{})} }

func (w *workers) run(task func()) {
	select {
	case w.idle <- task:
	default:
		w.running.Go(func() { w.work(task) })
	}
}

func (w *workers) work(task func()) {
	for task != nil {
		task()
		select {
		case task = <-w.idle:
		case <-w.stopped:
			return
		}
	}
}

// retire ends the goroutines that are idle now.
func (w *workers) retire() {
	for {
		select {
		case w.idle <- nil:
		default:
			return
		}
	}
}

// stop waits for the tasks in hand.
func (w *workers) stop() {
	close(w.stopped)
	w.running.Wait()
}
