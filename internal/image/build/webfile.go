package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/image"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
)

// A webFile is what ADD takes from an http or https address.
type webFile struct {
	address  *url.URL
	checksum string // ALGORITHM:HEX, or empty
	// secure refuses a redirect away from https.
	secure bool
}

// DownloadSecurely fetches a file over https into the folder scratch, as ADD would, and opens it.
func DownloadSecurely(ctx context.Context, store *image.Store, address *url.URL, scratch string) (io.ReadCloser, error) {
	dir, err := os.MkdirTemp(scratch, "download")
	if err != nil {
		return nil, err
	}
	file := webFile{address: address, secure: true}
	if _, err := file.fetch(ctx, &builder{store: store}, dir, scratch); err != nil {
		return nil, err
	}
	return os.Open(filepath.Join(dir, file.name()))
}

func parseWebFile(address *url.URL, checksum string) (webFile, error) {
	file := webFile{address: address, checksum: strings.ToLower(checksum)}
	if checksum == "" {
		return file, nil
	}
	algorithm, digits, _ := strings.Cut(file.checksum, ":")
	sum, err := hex.DecodeString(digits)
	if hash := newHash(algorithm); hash == nil || err != nil || len(sum) != hash.Size() {
		return file, fmt.Errorf("ADD --checksum=%s is no checksum of a file: write sha256: and 64 hexadecimal digits", checksum)
	}
	return file, nil
}

func newHash(algorithm string) hash.Hash {
	switch algorithm {
	case "sha256":
		return sha256.New()
	case "sha384":
		return sha512.New384()
	case "sha512":
		return sha512.New()
	}
	return nil
}

func (f webFile) key() string  { return image.Key("file", f.address.String(), f.checksum) }
func (f webFile) pinned() bool { return f.checksum != "" }

// pattern is a wildcard, since the one file's name may look like one.
func (webFile) pattern() string { return "*" }

// name is the last part of the address, or the name that Docker gives without one.
func (f webFile) name() string {
	if name := path.Base(path.Join("/", f.address.Path)); name != "/" {
		return name
	}
	return "__unnamed__"
}

func (f webFile) fetch(ctx context.Context, b *builder, files, _ string) (version string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(longestSilence, func() { cancel(errors.New("the server has sent nothing for a minute")) })
	defer silence.Stop()
	// The gateway of a RUN step makes each connection, those of redirects too.
	way := gateway.NewRelayed(policy.New(policy.Open))
	defer way.Close()
	response, err := f.get(ctx, way)
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	target := filepath.Join(files, f.name())
	version, err = f.save(response.Body, target, func(done int64) {
		silence.Reset(longestSilence)
		b.store.Progress.Transfer(f.key(), done, max(done, response.ContentLength))
	})
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	if f.pinned() && version != f.checksum {
		return "", fmt.Errorf("the file's checksum is %s, not %s: check the address, or change --checksum if you trust the new file", version, f.checksum)
	}
	if modified, err := http.ParseTime(response.Header.Get("Last-Modified")); err == nil {
		return version, os.Chtimes(target, modified, modified)
	}
	return version, nil
}

func (f webFile) get(ctx context.Context, way *gateway.Gateway) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.address.String(), nil)
	if err != nil {
		return nil, err
	}
	// A checksum is of the bytes as they are served, so none are decompressed.
	client := http.Client{Transport: &http.Transport{DialContext: way.DialContext, DisableCompression: true, DisableKeepAlives: true}}
	if f.secure {
		client.CheckRedirect = stayOnHTTPS
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	switch {
	case response.StatusCode != http.StatusOK:
		err = fmt.Errorf("%s answered %d %s", response.Request.URL.Redacted(), response.StatusCode, http.StatusText(response.StatusCode))
	case response.ContentLength > largestDownload:
		err = errTooLarge
	default:
		return response, nil
	}
	_ = response.Body.Close()
	return nil, err
}

func stayOnHTTPS(next *http.Request, earlier []*http.Request) error {
	const mostRedirects = 10
	switch {
	case next.URL.Scheme != "https":
		return errors.New("the server redirects to an address without https")
	case len(earlier) >= mostRedirects:
		return fmt.Errorf("the server redirects more than %d times", mostRedirects)
	}
	return nil
}

// save writes a file with the mode that Docker gives it, and returns its checksum.
func (f webFile) save(body io.Reader, target string, arrived func(done int64)) (checksum string, err error) {
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	defer file.Close()
	algorithm, _, _ := strings.Cut(cmp.Or(f.checksum, "sha256"), ":")
	sum := newHash(algorithm)
	if _, err := io.Copy(io.MultiWriter(&meter{arrived: arrived}, file, sum), body); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s:%x", algorithm, sum.Sum(nil)), file.Close()
}

// A meter counts a download's bytes, and fails once they are too many.
type meter struct {
	done    int64
	arrived func(done int64)
}

func (m *meter) Write(data []byte) (int, error) {
	m.done += int64(len(data))
	if m.done > largestDownload {
		return 0, errTooLarge
	}
	m.arrived(m.done)
	return len(data), nil
}
