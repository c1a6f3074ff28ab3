package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	attempts       = 4
	firstPause     = 200 * time.Millisecond
	longestSilence = time.Minute
	mostResumes    = 10
)

// retry repeats what may work a moment later, with growing pauses.
func retry(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		if err == nil || attempt == attempts || !isTransient(err) {
			return err
		}
		select {
		case <-time.After(firstPause << (attempt - 1)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func isTransient(err error) bool {
	var rejected *transport.Error
	if errors.As(err, &rejected) {
		return rejected.StatusCode >= http.StatusInternalServerError || rejected.StatusCode == http.StatusTooManyRequests || rejected.Temporary()
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || os.IsTimeout(err)
}

// A download carries on from where its connection broke or fell silent.
type download struct {
	ctx             context.Context
	client          *http.Client
	stallNotice     *stallNotice
	address, accept string
	body            io.ReadCloser
	abort           context.CancelFunc
	offset          int64
	resumes         int
}

func (d *download) request() error {
	ctx, abort := context.WithCancel(d.ctx)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.address, nil)
	if err != nil {
		abort()
		return err
	}
	request.Header.Set("Accept", d.accept)
	if d.offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	answered := d.stallNotice.begin()
	response, err := d.client.Do(request)
	answered()
	if err != nil {
		abort()
		return err
	}
	d.body, d.abort = response.Body, abort
	err = transport.CheckError(response, http.StatusOK, http.StatusPartialContent)
	if err == nil && response.StatusCode == http.StatusOK {
		// The server knows no ranges, and starts again.
		_, err = io.CopyN(io.Discard, readerFunc(d.readWithTimeout), d.offset)
	}
	if err != nil {
		_ = d.Close()
	}
	return err
}

func (d *download) Read(data []byte) (int, error) {
	size, err := d.readWithTimeout(data)
	d.offset += int64(size)
	if err == nil || errors.Is(err, io.EOF) || d.ctx.Err() != nil {
		return size, err
	}
	_ = d.Close()
	if d.resumes++; d.resumes > mostResumes || retry(d.ctx, d.request) != nil {
		return size, fmt.Errorf("the download was truncated after %d bytes and could not be resumed: %s", d.offset, err.Error())
	}
	return size, nil
}

func (d *download) readWithTimeout(data []byte) (int, error) {
	defer time.AfterFunc(longestSilence, d.abort).Stop()
	defer d.stallNotice.begin()()
	return d.body.Read(data)
}

func (d *download) Close() error {
	defer d.abort()
	return d.body.Close()
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(data []byte) (int, error) { return read(data) }
