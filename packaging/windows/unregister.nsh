; Undoes register.nsh, but leaves the extension to any program that has taken it since.
ReadRegStr $0 SHCTX "Software\Classes\.layerlane" ""
StrCmp $0 "Layerlane.Project" 0 +2
DeleteRegKey SHCTX "Software\Classes\.layerlane"
DeleteRegKey SHCTX "Software\Classes\Layerlane.Project"
; SHCNE_ASSOCCHANGED
System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
