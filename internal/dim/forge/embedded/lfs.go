package embedded

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"
	"github.com/google/renameio/v2"

	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

const lfsType = "application/vnd.git-lfs+json"

type lfsBatch struct {
	Operation string      `json:"operation,omitempty"`
	Objects   []lfsObject `json:"objects"`
}

type lfsObject struct {
	OID     string               `json:"oid"`
	Size    int64                `json:"size"`
	Actions map[string]lfsAction `json:"actions,omitempty"`
	Error   *lfsError            `json:"error,omitempty"`
}

type lfsAction struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
}

type lfsError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// lfsPath keeps each repository's objects apart: knowing a hash gives no access.
func (x *request) lfsPath(oid string) (string, error) {
	if len(oid) != 2*sha256.Size || strings.Trim(oid, "0123456789abcdef") != "" {
		return "", refusal.New("%q is not a SHA-256 object ID", oid)
	}
	return filepath.Join(x.Local(x.repo).Dir, "lfs", "objects", oid[:2], oid[2:4], oid), nil
}

func (x *request) lfsTooLarge() error {
	return refusal.New("the object is over the limit of %s (DIM_MAX_PUSH_SIZE)", units.BytesSize(float64(x.maxPush)))
}

func (x *request) lfsBatch() error {
	var batch lfsBatch
	if err := json.NewDecoder(io.LimitReader(x.r.Body, 4<<20)).Decode(&batch); err != nil {
		return refusal.New("read the LFS batch: %w", err)
	}
	uploads := batch.Operation == "upload"
	if !uploads && batch.Operation != "download" {
		return refusal.New("unknown LFS operation %q", batch.Operation)
	}
	reply := lfsBatch{Objects: []lfsObject{}}
	for _, asked := range batch.Objects {
		object := lfsObject{OID: asked.OID, Size: asked.Size}
		path, err := x.lfsPath(object.OID)
		_, missing := os.Stat(path)
		switch {
		case err != nil:
			object.Error = &lfsError{http.StatusUnprocessableEntity, err.Error()}
		case uploads && missing == nil:
		case uploads && object.Size > x.maxPush:
			object.Error = &lfsError{http.StatusUnprocessableEntity, x.lfsTooLarge().Error()}
		case !uploads && missing != nil:
			object.Error = &lfsError{http.StatusNotFound, "the object was never pushed here"}
		default:
			object.Actions = map[string]lfsAction{batch.Operation: {
				Href:   "http://" + x.r.Host + x.repo.Path() + "/info/lfs/objects/" + object.OID,
				Header: map[string]string{"Authorization": x.r.Header.Get("Authorization")},
			}}
		}
		reply.Objects = append(reply.Objects, object)
	}
	x.w.Header().Set("Content-Type", lfsType)
	return json.NewEncoder(x.w).Encode(reply)
}

func (x *request) lfsDownload() error {
	path, err := x.lfsPath(x.r.PathValue("oid"))
	if err == nil {
		x.w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeFile(x.w, x.r, path)
	}
	return err
}

func (x *request) lfsUpload() error {
	oid := x.r.PathValue("oid")
	path, err := x.lfsPath(oid)
	if err != nil {
		return err
	}
	file, err := renameio.TempFile(x.scratch(), path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(x.r.Body, x.maxPush+1))
	switch {
	case err != nil:
		return err
	case size > x.maxPush:
		return x.lfsTooLarge()
	case hex.EncodeToString(hash.Sum(nil)) != oid:
		return refusal.New("the content does not match the object ID %s", oid)
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, state.DirMode); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return state.SyncDir(dir)
}

// lfsNoLocks answers the question that git-lfs asks before each push.
func (x *request) lfsNoLocks() error {
	x.w.Header().Set("Content-Type", lfsType)
	_, err := io.WriteString(x.w, `{"ours":[],"theirs":[]}`)
	return err
}
