package jobdir

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// changeRights let their holder alter a directory or what is in it.
const changeRights = windows.FILE_WRITE_DATA | windows.FILE_APPEND_DATA | deleteChild | windows.DELETE |
	windows.WRITE_DAC | windows.WRITE_OWNER | windows.GENERIC_WRITE | windows.GENERIC_ALL

const deleteChild = 0x40 // FILE_DELETE_CHILD

func makePrivateDir(path string) error {
	if !filepath.IsLocal(filepath.Base(path)) {
		return marker.Refusef("Windows keeps the name %s for a device", filepath.Base(path))
	}
	private, err := proc.Private(host.SID(), "OICI")
	if err != nil {
		return err
	}
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = windows.CreateDirectory(name, private)
	}
	if err != nil {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

func checkPrivate(path string) error {
	attributes, security, err := inspect(path)
	if err != nil {
		return &fs.PathError{Op: "inspect", Path: path, Err: err}
	}
	const moveAway = "look at what it holds, then move it away"
	switch owner := ownerIn(security); {
	case attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0:
		return marker.Refusef("%s is a link or junction, which could lead anywhere", path).WithHint(moveAway)
	case attributes&windows.FILE_ATTRIBUTE_DIRECTORY == 0:
		return marker.Refusef("%s is not a directory", path)
	case !trusted(owner, host.SID()):
		return marker.Refusef("%s belongs to another user (%s), who could forge a verdict", path, owner).WithHint(moveAway)
	}
	if other := otherWriter(security); other != "" {
		return marker.Refusef("%s can be written by other users (%s), who could forge a verdict", path, other).
			WithHint(`look at what it holds, then run: icacls "%s" /inheritance:d, and: icacls "%[1]s" /remove:g *%s`, path, other)
	}
	return nil
}

// inspect reads a path's own attributes, owner and ACL. NtCreateFile, unlike
// CreateFile, tells a directory that is being deleted from one that is barred.
func inspect(path string) (attributes uint32, security *windows.SECURITY_DESCRIPTOR, err error) {
	native := `\??\` + path
	if share, ok := strings.CutPrefix(path, `\\`); ok {
		native = `\??\UNC\` + share
	}
	name, err := windows.NewNTUnicodeString(native)
	if err != nil {
		return 0, nil, err
	}
	object := windows.OBJECT_ATTRIBUTES{ObjectName: name, Attributes: windows.OBJ_CASE_INSENSITIVE}
	object.Length = uint32(unsafe.Sizeof(object))
	var handle windows.Handle
	err = windows.NtCreateFile(&handle, windows.READ_CONTROL|windows.FILE_READ_ATTRIBUTES|windows.SYNCHRONIZE, &object, new(windows.IO_STATUS_BLOCK),
		nil, 0, shareAll, windows.FILE_OPEN, windows.FILE_OPEN_REPARSE_POINT|windows.FILE_SYNCHRONOUS_IO_NONALERT, 0, 0)
	if status, failed := errors.AsType[windows.NTStatus](err); status == windows.STATUS_DELETE_PENDING {
		return 0, nil, fs.ErrNotExist
	} else if failed {
		return 0, nil, status.Errno()
	}
	defer closeHandle(handle)
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(handle, &info); err != nil {
		return 0, nil, err
	}
	security, err = windows.GetSecurityInfo(handle, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	return info.FileAttributes, security, err
}

func ownerIn(security *windows.SECURITY_DESCRIPTOR) string {
	owner, _, err := security.Owner()
	if err != nil || owner == nil {
		return "nobody"
	}
	return owner.String()
}

// trusted accepts Administrators, who own what an elevated login makes.
func trusted(sid, user string) bool {
	return sid == user || sid == host.SystemSID || sid == host.AdministratorsSID
}

// otherWriter returns an account that may change the directory and should not, or "".
func otherWriter(security *windows.SECURITY_DESCRIPTOR) string {
	const everyone = "S-1-1-0"
	acl, _, err := security.DACL()
	if err != nil || acl == nil {
		return everyone
	}
	for i := range uint32(acl.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if windows.GetAce(acl, i, &entry) != nil || entry.Header.AceType != windows.ACCESS_ALLOWED_ACE_TYPE || entry.Mask&changeRights == 0 {
			continue
		}
		// S-1-3 stands for the owner. S-1-15 is an app, which gets nothing that its user lacks.
		sid := (*windows.SID)(unsafe.Pointer(&entry.SidStart)).String()
		if !trusted(sid, host.SID()) && !strings.HasPrefix(sid, "S-1-3-") && !strings.HasPrefix(sid, "S-1-15-") {
			return sid
		}
	}
	return ""
}

func closeHandle(handle windows.Handle) { _ = windows.CloseHandle(handle) }
