package jobdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"jobmon/marker"
)

// Put writes pieces whose content follows one another in body.
func (u Upload) Put(pieces []marker.Piece, body []byte) error {
	if _, err := os.Stat(u.Path + takenSuffix); err == nil {
		return errors.New("the upload already belongs to a job")
	}
	if err := makePrivateDir(u.Path); err == nil {
		u.sweepAbandoned()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	list, err := os.OpenFile(u.Path+pendingSuffix, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer list.Close()
	root, err := os.OpenRoot(u.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	var files []filePiece
	var finished []byte
	for _, piece := range pieces {
		switch {
		case piece.Length < 0 || piece.Length > len(body):
			return errors.New("the upload is shorter than its pieces")
		case piece.IsDir:
			err = putDir(root, piece)
		case piece.Link != "":
			err = putLink(root, piece)
		default:
			files, body = append(files, filePiece{piece, body[:piece.Length]}), body[piece.Length:]
		}
		if err != nil {
			return fmt.Errorf("cannot upload %s: %w", piece.Path, err)
		}
		if piece.IsDir || piece.Link != "" || piece.SHA256 != "" {
			sealed, _ := marker.Seal(marker.Piece{Path: piece.Path, IsDir: piece.IsDir, Link: piece.Link, SHA256: piece.SHA256})
			finished = append(finished, sealed...)
		}
	}
	if err := eachInFolder(root, files, (*folder).put); err != nil {
		return fmt.Errorf("cannot upload %w", err)
	}
	_, err = list.Write(finished)
	return err
}

func putDir(root *os.Root, piece marker.Piece) error {
	if err := root.MkdirAll(string(piece.Path), 0o700); err != nil {
		return err
	}
	return root.Chmod(string(piece.Path), piece.Mode.Perm()|0o700)
}

func putLink(root *os.Root, piece marker.Piece) error {
	if target, _ := root.Readlink(string(piece.Path)); target == string(piece.Link) {
		return nil
	}
	return root.Symlink(string(piece.Link), string(piece.Path))
}

func (f *folder) put(name string, piece *filePiece) error {
	file, err := f.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	// The piece may be a repeat, of a read-only file.
	if errors.Is(err, fs.ErrPermission) && f.Chmod(name, 0o600) == nil {
		file, err = f.OpenFile(name, os.O_WRONLY, 0)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteAt(piece.content, piece.Offset)
	if err = cmp.Or(err, file.Close()); err != nil || piece.SHA256 == "" {
		return err
	}
	if sum, err := f.hash(name); err != nil || sum != piece.SHA256 {
		return cmp.Or(err, errors.New("it arrived with another hash"))
	}
	return cmp.Or(f.Chtimes(name, time.Time{}, piece.ModTime), f.Chmod(name, piece.Mode.Perm()))
}
