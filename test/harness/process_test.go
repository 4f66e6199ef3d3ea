package harness

import (
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
)

func TestAFreeAddressIsFreeWhileProcessesStart(t *testing.T) {
	var starting sync.WaitGroup
	defer starting.Wait()
	done := make(chan struct{})
	defer close(done)
	for range 4 {
		starting.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
					// Only the fork matters.
					_ = exec.Command(os.DevNull).Run()
				}
			}
		})
	}
	for range 400 {
		listener, err := net.Listen("tcp", FreeAddr(t))
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}

func TestAPortInUseIsNotFree(t *testing.T) {
	listener, err := net.Listen("tcp", FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if canBind(listener.Addr().(*net.TCPAddr).Port) {
		t.Errorf("%s was called free", listener.Addr())
	}
}
