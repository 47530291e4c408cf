# Provides what a build needs on Windows. Dot-sourced by run.ps1, and written for Windows PowerShell 5.1 too.
# Everything here prints to standard error, so that `.\run.ps1 cli ... --json` stays pure JSON.

$pinFolder = $PSScriptRoot
$sourceFolder = Split-Path (Split-Path $PSScriptRoot)

function Write-Step([string] $Text) {
    [Console]::Error.WriteLine("==> $Text")
}

function Get-CacheFolder {
    $folder = if ($env:LAYERLANE_CACHE) { $env:LAYERLANE_CACHE } else { Join-Path $env:LOCALAPPDATA 'layerlane' }
    $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($folder)
}

function Test-Program([string] $Name) {
    [bool] (Get-Command $Name -CommandType Application -ErrorAction Ignore)
}

# Throws $Advice if the program fails.
function Invoke-Tool([string] $Advice, [string] $Program, [string[]] $Arguments) {
    if (-not (Test-Program $Program)) { throw "$Program was not found. docs/windows.md lists what is needed." }
    # Windows PowerShell would otherwise stop at a warning, when standard error is redirected.
    $ErrorActionPreference = 'Continue'
    & $Program @Arguments | ForEach-Object { [Console]::Error.WriteLine($_) }
    if ($LASTEXITCODE -ne 0) { throw $Advice }
}

# Everything that the program prints, or nothing if it fails.
function Read-Tool([string] $Program, [string[]] $Arguments) {
    if (-not (Test-Program $Program)) { return }
    $ErrorActionPreference = 'Continue'
    $lines = & $Program @Arguments 2>&1
    if ($LASTEXITCODE -eq 0) { $lines -join "`n" }
}

function Enter-VisualStudio {
    if ($env:VSCMD_ARG_TGT_ARCH -eq 'x64') { return }
    $finder = "${env:ProgramFiles(x86)}/Microsoft Visual Studio/Installer/vswhere.exe"
    $studio = Read-Tool $finder @('-latest', '-products', '*', '-version', '17.0', '-property', 'installationPath',
        '-requires', 'Microsoft.VisualStudio.Component.VC.Tools.x86.x64')
    if (-not $studio) {
        throw ("The C++ tools of Visual Studio 2022 or newer were not found. To install them, run:`n" +
            'winget install Microsoft.VisualStudio.2022.BuildTools --override ' +
            '"--passive --wait --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"')
    }
    $launcher = Join-Path $studio 'Common7/Tools/Launch-VsDevShell.ps1'
    # Microsoft's script is not written for our strictness.
    Set-StrictMode -Off
    & $launcher -VsInstallationPath $studio -Arch amd64 -HostArch amd64 -SkipAutomaticLocation *>$null
}

# Runs $Work in the source folder with Visual Studio's tools. A script shares its folder and environment with the
# user's shell, so both are put back.
function Use-BuildTool([scriptblock] $Work) {
    $before = [Environment]::GetEnvironmentVariables()
    Push-Location -LiteralPath $sourceFolder
    try {
        Enter-VisualStudio
        & $Work
    } finally {
        Pop-Location
        foreach ($name in @([Environment]::GetEnvironmentVariables().Keys)) {
            if (-not $before.Contains($name)) { Remove-Item -LiteralPath "Env:$name" }
        }
        foreach ($name in $before.Keys) { [Environment]::SetEnvironmentVariable($name, $before[$name]) }
    }
}

# The folder of a vcpkg at the manifest's baseline. Visual Studio's own may be too old for those ports.
function Install-Vcpkg {
    $commit = (Get-Content -Raw 'vcpkg.json' | ConvertFrom-Json).'builtin-baseline'
    $folder = Join-Path (Get-CacheFolder) 'vcpkg'
    $stamp = Join-Path $folder '.layerlane-commit'
    if ((Test-Path -LiteralPath $stamp) -and (Get-Content -LiteralPath $stamp) -eq $commit) { return $folder }

    Write-Step "Fetching vcpkg into $folder"
    $advice = 'vcpkg could not be fetched. Check the network and the free space, then run this again.'
    Invoke-Tool $advice git @('init', '--quiet', $folder)
    # With its history, in which vcpkg looks up the versions that ports ask for.
    Invoke-Tool $advice git @('-C', $folder, 'fetch', 'https://github.com/microsoft/vcpkg.git', $commit)
    Invoke-Tool $advice git @('-C', $folder, 'checkout', '--quiet', '--force', '--detach', $commit)
    Invoke-Tool $advice (Join-Path $folder 'bootstrap-vcpkg.bat') @('-disableMetrics')
    Set-Content -LiteralPath $stamp $commit
    $folder
}

function Find-Python {
    # Windows has a python.exe that only opens the Store, so each is tried.
    foreach ($python in 'py', 'python', 'python3') {
        if (Read-Tool $python @('-m', 'pip', '--version')) { return $python }
    }
    throw ('Python was not found, and its pip downloads LibTorch. Run "winget install Python.Python.3.12" and ' +
        'open a new terminal, or set LIBTORCH_DIR to a LibTorch 2.11 of your own.')
}

function Expand-Wheel([string] $Wheel, [string] $Into) {
    Add-Type -AssemblyName System.IO.Compression.FileSystem
    $archive = [IO.Compression.ZipFile]::OpenRead($Wheel)
    try {
        $wanted = '^(torch/(lib|include)/|nvidia/|[^/]+\.dist-info/(licenses/)?(LICEN[SC]E|NOTICE))'
        foreach ($entry in $archive.Entries) {
            if (-not $entry.Name -or $entry.FullName -notmatch $wanted) { continue }
            if ($entry.FullName -match '\.\.[/\\]') { throw "$Wheel has an entry that leads out of its folder." }
            $file = [IO.Path]::Combine($Into, $entry.FullName)
            $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($file))
            [IO.Compression.ZipFileExtensions]::ExtractToFile($entry, $file, $true)
        }
    } finally {
        $archive.Dispose()
    }
}

# Unpacks the libraries, headers and licences of the wheels pinned in the file $Pins, once.
function Install-Wheel([string] $Pins, [string] $Into, [string] $What) {
    $pinFile = Join-Path $pinFolder $Pins
    $stamp = Join-Path $Into ('.unpacked-' + (Get-FileHash -LiteralPath $pinFile).Hash.Substring(0, 16))
    if (Test-Path -LiteralPath $stamp) { return }

    $python = Find-Python
    $wheels = Join-Path $Into "wheels-$PID"
    try {
        $null = [IO.Directory]::CreateDirectory($wheels)
    } catch {
        throw "Cannot create $Into. Set LAYERLANE_CACHE to a folder that you can write to."
    }
    try {
        Write-Step "Downloading $What into $Into"
        $advice = 'The download failed. Check the network and the free space, then run this again; ' +
            'or set LIBTORCH_DIR to a LibTorch 2.11 of your own.'
        # Only C++ libraries are taken from the wheels, so the Python version is arbitrary.
        Invoke-Tool $advice $python @('-m', 'pip', 'download', '--disable-pip-version-check', '--no-cache-dir',
            '--no-deps', '--only-binary', ':all:', '--python-version', '3.11', '--implementation', 'cp',
            '--platform', 'win_amd64', '--dest', $wheels, '--requirement', $pinFile)
        foreach ($wheel in Get-ChildItem -LiteralPath $wheels -Filter '*.whl') {
            Write-Step "Unpacking $($wheel.Name)"
            Expand-Wheel $wheel.FullName $Into
        }
    } finally {
        Remove-Item -LiteralPath $wheels -Recurse -Force
    }
    Set-Content -LiteralPath $stamp ''
}

# Why the pinned LibTorch could not use this computer's NVIDIA cards; nothing if it can use one, or if nvidia-smi does
# not tell. core/device/cuda/requirements.cpp has the same figures.
function Get-CudaObstacle {
    if (-not (Get-Command nvidia-smi -ErrorAction SilentlyContinue)) { return }
    $driver = @(& nvidia-smi '--query-gpu=driver_version' '--format=csv,noheader')[0]
    if ($driver -match '^(\d+)\.' -and [int] $Matches[1] -lt 580) {
        return "The NVIDIA driver is $driver, and the pinned LibTorch needs 580 or later."
    }
    $best = @(& nvidia-smi '--query-gpu=compute_cap' '--format=csv,noheader') -match '^\d+\.\d+$' |
        ForEach-Object { [version] $_ } | Sort-Object | Select-Object -Last 1
    if ($best -and $best -lt [version] '7.5') {
        return "The card has compute capability $best, and the pinned LibTorch needs 7.5 or higher."
    }
}

function Test-CudaWanted {
    if (-not $env:LAYERLANE_CUDA) {
        if (-not (Test-Path -LiteralPath "$env:SystemRoot/System32/nvcuda.dll")) { return $false }
        $obstacle = Get-CudaObstacle
        if ($obstacle) {
            [Console]::Error.WriteLine("==> CUDA is not downloaded, so there is no GPU lane. $obstacle See docs/gpus.md.")
        }
        return -not $obstacle
    }
    if ($env:LAYERLANE_CUDA -notin 'ON', 'OFF') { throw "LAYERLANE_CUDA is '$env:LAYERLANE_CUDA'. Use ON or OFF." }
    $env:LAYERLANE_CUDA -eq 'ON'
}

# The folder of LibTorch: the user's, or else the pinned one.
function Install-LibTorch {
    if ($env:LIBTORCH_DIR) { return $env:LIBTORCH_DIR }
    if (Test-CudaWanted) {
        $folder = Join-Path (Get-CacheFolder) 'libtorch-2.11.0-cuda'
        Install-Wheel 'cuda-runtime.txt' $folder 'the CUDA runtime'
        Install-Wheel 'libtorch-cuda.txt' $folder 'LibTorch with CUDA (about 2 GB)'
    } else {
        $folder = Join-Path (Get-CacheFolder) 'libtorch-2.11.0-cpu'
        Install-Wheel 'libtorch.txt' $folder 'LibTorch (115 MB)'
    }
    Join-Path $folder 'torch'
}

# One compiler for each core, as far as memory allows: one that includes LibTorch takes up to 2 GB.
function Get-BuildJobCount {
    if ($env:CMAKE_BUILD_PARALLEL_LEVEL) { return $env:CMAKE_BUILD_PARALLEL_LEVEL }
    $freeBytes = (Get-CimInstance Win32_OperatingSystem).FreePhysicalMemory * 1KB
    [Math]::Max(1, [Math]::Min([Environment]::ProcessorCount, [int] [Math]::Floor($freeBytes / 2GB)))
}

function Test-Configured([string[]] $Settings) {
    if (-not (Test-Path 'build/build.ninja')) { return $false }
    $cache = Get-Content -Encoding UTF8 'build/CMakeCache.txt'
    -not ($Settings | Where-Object { $_ -notin $cache })
}

# Builds the given targets in build/. Says nothing when they are up to date.
function Build-Target([string[]] $Targets) {
    $settings = @('LIBTORCH_DIR:PATH=' + (Install-LibTorch).Replace('\', '/').TrimEnd('/'))
    if ($env:LAYERLANE_WERROR) { $settings += "LAYERLANE_WERROR:BOOL=$env:LAYERLANE_WERROR" }
    $env:VCPKG_ROOT = Install-Vcpkg
    if (-not (Test-Configured $settings)) {
        Write-Step 'Configuring (the first time, vcpkg builds Qt and the other libraries, which takes long)'
        $advice = 'CMake could not configure the build. If vcpkg failed, try a checkout and a LAYERLANE_CACHE ' +
            'whose paths are short and have no spaces.'
        Invoke-Tool $advice cmake (@('--preset', 'msvc') + @($settings | ForEach-Object { "-D$_" }))
    }
    if ("$(Read-Tool ninja (@('-C', 'build', '-n') + $Targets))".Contains('no work to do')) { return }
    Write-Step 'Building (some minutes the first time)'
    $advice = 'The build failed; the first error above is the cause. If a dependency changed, delete build and retry.'
    Invoke-Tool $advice cmake (@('--build', 'build', '--parallel', (Get-BuildJobCount), '--target') + $Targets)
}

# CTest shows a suite with skipped tests as passed.
function Show-SkippedTest {
    $log = 'build/Testing/Temporary/LastTest.log'
    if (-not (Test-Path $log)) { return }
    Select-String -Path $log '^SKIP *: [^(]*\([^)]*\) (.*)' | Group-Object { $_.Matches[0].Groups[1].Value } |
        ForEach-Object { '{0,7} skipped: {1}' -f $_.Count, $_.Name }
}
