; Has the window open .layerlane files, if it was installed.
IfFileExists "$INSTDIR\bin\layerlane.exe" 0 layerlane_registered
WriteRegStr SHCTX "Software\Classes\.layerlane" "" "Layerlane.Project"
WriteRegStr SHCTX "Software\Classes\Layerlane.Project" "" "Layerlane project"
WriteRegStr SHCTX "Software\Classes\Layerlane.Project\DefaultIcon" "" "$INSTDIR\bin\layerlane.exe,0"
WriteRegStr SHCTX "Software\Classes\Layerlane.Project\shell\open\command" "" '"$INSTDIR\bin\layerlane.exe" "%1"'
; SHCNE_ASSOCCHANGED
System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
layerlane_registered:
