#include <QDate>
#include <QDir>
#include <QProcess>
#include <QScopeGuard>
#include <QStandardPaths>

#include <atomic>
#include <fstream>
#include <thread>

#include "core/base/platform/child_process.h"
#include "core/base/platform/file.h"
#include "core/base/platform/shared_files.h"
#include "core/base/platform/shared_library.h"
#include "core/base/platform/system.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "tests/support/system_faults.h"
#include "tests/support/testing.h"

#ifdef _WIN32
#include "core/base/platform/windows/win32.h"
#endif

namespace layerlane::test {

/// What core/base/platform promises on every system.
class PlatformTest : public QObject {
    Q_OBJECT

    static constexpr int64_t block = InputFile::directAlignment;
    static constexpr const char* foreignName = "modèle 模型 🦙";

    using AlignedMemory = std::unique_ptr<void, decltype(&freeAligned)>;

    /// platform_probe, at one of its tasks.
    struct Probe : QProcess {
        explicit Probe(const char* task, const std::string& argument = "-") {
            start(program(), {task, QString::fromStdString(argument)});
        }
        ~Probe() override { crash(); }

        static QString program() { return QCoreApplication::applicationDirPath() + "/platform_probe"; }
        QByteArray answer() { return waitForReadyRead() ? readLine().trimmed() : readAllStandardError(); }
        void crash() {
            kill();
            waitForFinished();
        }
    };

    static std::string pattern(int64_t offset, int64_t length) {
        std::string bytes;
        for (int64_t at = offset; at < offset + length; ++at) bytes += static_cast<char>(at % 251);
        return bytes;
    }

    /// Empty if the system refuses.
    static std::string readPastCache(const InputFile& file, int64_t offset, int64_t length) {
        const AlignedMemory memory(allocateAligned(length, block), &freeAligned);
        if (!file.readDirect(offset, {static_cast<std::byte*>(memory.get()), static_cast<size_t>(length)}))
            return "";
        return {static_cast<char*>(memory.get()),
                static_cast<size_t>(std::min(length, file.size() - offset))};
    }

    static bool isLocked(const std::filesystem::path& path) {
        try {
            const FileLock lock(path, [] { throw Cancelled(); });
            return false;
        } catch (const Cancelled&) {
            return true;
        }
    }

    std::filesystem::path place(const std::string& name) const {
        return folder_->path() / pathFromUtf8(name);
    }

    std::filesystem::path fileWith(std::string_view bytes) const {
        writeTextFile(place("file"), bytes);
        return place("file");
    }

    int64_t entryCount() const {
        return std::distance(std::filesystem::directory_iterator(folder_->path()), {});
    }

    std::unique_ptr<TemporaryFolder> folder_;

private Q_SLOTS:
    void init() { folder_ = std::make_unique<TemporaryFolder>(); }

    void threadsReadOneFileAtTheirOwnOffsets() {
        const InputFile file(fileWith(pattern(0, 64 * block)));
        const bool takesDirect = !readPastCache(file, 0, block).empty();
        std::atomic<int> right = 0;
        const auto readFrom = [&](int64_t first) {
            for (int64_t offset = first * block; offset < file.size(); offset += 4 * block) {
                const std::string expected = pattern(offset, block);
                if (file.readString(offset + 1, 99) == expected.substr(1, 99) &&
                    (!takesDirect || readPastCache(file, offset, block) == expected))
                    ++right;
            }
        };
        {
            std::vector<std::jthread> readers(4);
            for (int first = 0; first < 4; ++first) readers[first] = std::jthread(readFrom, first);
        }
        QCOMPARE(right.load(), 64);
    }

    void aDirectReadTakesWhatTheLastBlockHas() {
        const InputFile file(fileWith(pattern(0, 2 * block + 5)));
        if (readPastCache(file, 0, block).empty())
            QSKIP("The temporary folder's disk takes no direct reads.");
        QVERIFY(readPastCache(file, block, 4 * block) == pattern(block, block + 5));
    }

    void oneReadOrWriteMayBeLong() {
        std::string bytes(33 * mebibyte, 'a');
        bytes += pattern(0, 999);
        const InputFile file(fileWith(bytes));
        QVERIFY(file.readString(0, file.size()) == bytes);
        const std::string direct = readPastCache(file, 0, 34 * mebibyte);
        QVERIFY(direct.empty() || direct == bytes);
    }

    void offsetsHaveSixtyFourBits() {
        constexpr int64_t offset = 4 * gibibyte + block;
        std::ofstream(fileWith("start"), std::ios::binary | std::ios::in).seekp(offset) << "end";
        const InputFile file(place("file"));
        QCOMPARE(file.size(), offset + 3);
        QCOMPARE(file.readString(offset, 3), "end");
        const std::string direct = readPastCache(file, offset, block);
        QVERIFY(direct.empty() || direct == "end");
        ResumableFile(place("file")).append("!");
        QCOMPARE(InputFile(place("file")).readString(offset, 4), "end!");
    }

    void whatIsNoFileIsRefusedByName() {
        VERIFY_THROWS(InputError, "Cannot open " + utf8(place(foreignName)), InputFile(place(foreignName)));
        VERIFY_THROWS(InputError, "is not an ordinary file", InputFile(folder_->path()));
        VERIFY_THROWS(InputError, "is not an ordinary file",
                      InputFile(pathFromUtf8(QProcess::nullDevice().toStdString())));
        VERIFY_THROWS(InputError, "is not an ordinary file", writeTextFile(folder_->path(), ""));
        VERIFY_THROWS(InputError, "Choose another place", writeTextFile(place("absent/file"), ""));
        VERIFY_THROWS(Error, "Cannot write", ResumableFile(place("absent/file")));
        VERIFY_THROWS(Error, "Cannot lock", isLocked(place("absent/file")));
        VERIFY_THROWS(Error, "Cannot create a folder", TemporaryFolder(place("absent")));
    }

    void aFileThatChangesWhileOpenIsNoticed() {
        const InputFile file(fileWith("0123456789"));
        const InputFile unwatched(place("file"), InputFile::Watch::Nothing);
        const std::string identity = file.identity();
        QCOMPARE(unwatched.identity(), identity);
        ResumableFile writer(place("file"));
        writer.append("more");
        VERIFY_THROWS(InputError, "has changed", file.readString(0, 4));
        QCOMPARE(unwatched.readString(0, 4), "0123");
        QVERIFY(file.identity() != identity);
        writer.clear();
        VERIFY_THROWS(InputError, "has become shorter", unwatched.readString(0, 4));
    }

    void anOpenFileCanBeReplacedAndKeepsItsContents() {
        const Warnings warnings;
        {
            const InputFile old(fileWith("old"));
            QVERIFY(!old.isDeleted());
            const InputFile fresh(fileWith("new"));
            QCOMPARE(fresh.readString(0, 3), "new");
            QCOMPARE(old.readString(0, 3), "old");
            QVERIFY(readPastCache(old, 0, block) != "new");
            QVERIFY(fresh.identity() != old.identity());
            QCOMPARE(fresh.volume(), old.volume());
        }
        QCOMPARE(entryCount(), 1);
    }

    void aDeletedFileStaysReadableWithAWarning() {
        const Warnings warnings;
        const InputFile file(fileWith("old"));
        QVERIFY(std::filesystem::remove(place("file")));
        QCOMPARE(file.readString(0, 3), "old");
        if (isUnderWine()) QSKIP("Wine does not tell that an open file has been deleted.");
        QVERIFY(file.isDeleted());
        VERIFY_CONTAINS(warnings.text, "has been deleted or replaced");
    }

    void aKilledWriterLeavesTheOldFileAndNoLitter() {
        Probe writer("write", utf8(fileWith("old")));
        QCOMPARE(writer.answer(), "ready");
        writer.crash();
        QCOMPARE(readTextFile(place("file")), "old");
        QTRY_COMPARE(entryCount(), 1);
    }

    void aResumedFileGoesOnAndThenReplacesAnother() {
        ResumableFile(place("part")).append("one\n");
        ResumableFile first(place("part"));
        ResumableFile second(place("part"));
        QCOMPARE(first.size(), 4);
        for (ResumableFile* file : {&first, &second}) file->append("two\n");
        for (ResumableFile* file : {&first, &second}) file->finishAs(place("file"));
        QCOMPARE(bytesOfFile(place("file")), "one\ntwo\n");
        ResumableFile(place("part")).finishAs(place("file"));
        QCOMPARE(bytesOfFile(place("file")), "");
        QCOMPARE(entryCount(), 1);
    }

    void pathsMayBeLongAndInAnyScript() {
        QCOMPARE(utf8(pathFromUtf8(foreignName)), foreignName);
        std::filesystem::path deep = folder_->path();
        for (int level = 0; level < 8; ++level) deep /= pathFromUtf8(foreignName + std::string(40, '-'));
        createFolder(deep / "inner");
        QVERIFY(isFolder(deep) && !isFile(deep));
        const std::filesystem::path file = deep / "inner/.." / pathFromUtf8(foreignName);
        for (const char* text : {"old", "new"}) writeTextFile(file, text);
        QVERIFY(isFile(file));
        QCOMPARE(readTextFile(file), "new");
        ResumableFile(file).finishAs(deep / "moved");
        QCOMPARE(readTextFile(deep / "moved"), "new");
        QVERIFY(!isLocked(deep) && !isLocked(deep / "lock"));
        QVERIFY(isFolder(TemporaryFolder(deep / "inner").path().parent_path()));

        const std::filesystem::path top = folder_->path();
        folder_.reset();
        QVERIFY(!isFolder(top));
    }

    void namesFromFilesCannotLeaveTheirFolder() {
        for (const char* name : {"a", "a/b.c", "./a", "console.json", "com10", foreignName})
            QVERIFY2(staysInsideFolder(name), name);
        for (const char* name : {"", "..", "a/../../b", "/a"}) QVERIFY2(!staysInsideFolder(name), name);
#ifdef _WIN32
        for (const char* name : {"..\\a", "\\a", "C:a", "C:\\a", "\\\\host\\share", ".. /a", "a.", "a:b",
                                 "NUL", "a/con.json", "COM1 .txt"})
            QVERIFY2(!staysInsideFolder(name), name);
#endif
    }

    void aLockLastsUntilItsHolderGoes_data() {
        QTest::addColumn<QString>("name");
        QTest::newRow("file") << foreignName;
        QTest::newRow("folder") << ".";
    }

    void aLockLastsUntilItsHolderGoes() {
        QFETCH(const QString, name);
        const std::filesystem::path path = place(name.toStdString());
        {
            const FileLock ours(path, [] {});
            QVERIFY(isLocked(path));
            QVERIFY(!isLocked(place("other")) && !isLocked(TemporaryFolder().path()));
        }
        Probe holder("lock", utf8(path));
        QCOMPARE(holder.answer(), "ready");
        int waits = 0;
        const FileLock next(path, [&] {
            if (++waits == 2) holder.crash();
            if (waits == 100) throw Cancelled();
        });
        QVERIFY(waits >= 2);
    }

    void aTemporaryFolderGoesThoughItsFileIsOpen() {
        const InputFile file(fileWith("kept"), InputFile::Watch::Nothing);
        QVERIFY(TemporaryFolder().path() != folder_->path());
        const std::filesystem::path folder = folder_->path();
        folder_.reset();
        QCOMPARE(file.readString(0, 4), "kept");
        QVERIFY(!isFolder(folder));
    }

    void argumentsVariablesAndStreamsKeepTheirBytes() {
        const ScopedVariables variables(std::map<std::string, std::string>{{"PROBED", foreignName}});
        const std::string bytes = "a\nb\r\nc\x1a" + pattern(0, 251);
        Probe probe("echo", foreignName);
        probe.write(QByteArray::fromStdString(bytes));
        probe.closeWriteChannel();
        QVERIFY(probe.waitForFinished());
        QCOMPARE(probe.readAll(),
                 QByteArray::fromStdString(concat(foreignName, "|", foreignName, "|pipes|", bytes)));
    }

    void exclusiveOutputKeepsStrayWordsOut() {
        Probe probe("exclusive");
        QVERIFY(probe.waitForFinished());
        QVERIFY(probe.readAllStandardOutput() == "ours\n" + QByteArray(1 << 20, 'x') + "\nafter");
        QCOMPARE(probe.readAllStandardError(), "stray words");
    }

    void aServerEndsWhenItsReaderDoes() {
        QProcess server;
#ifdef _WIN32
        // Of a pipe that Qt lays between two processes, the server would inherit the reading end too.
        HANDLE reading = nullptr;
        HANDLE writing = nullptr;
        QVERIFY(::CreatePipe(&reading, &writing, nullptr, 0));
        win32::OwnedHandle reader(reading);
        const win32::OwnedHandle writer(writing);
        QVERIFY(::SetHandleInformation(writing, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT));
        server.setCreateProcessArgumentsModifier(
            [&](QProcess::CreateProcessArguments* start) { start->startupInfo->hStdOutput = writing; });
        server.start(Probe::program(), {"serve"});
        QVERIFY(server.waitForStarted() && !server.waitForFinished(1500));
        reader.reset();
#else
        QProcess reader;
        server.setStandardOutputProcess(&reader);
        server.start(Probe::program(), {"serve"});
        reader.start(Probe::program(), {"echo"});
        QVERIFY(reader.waitForStarted() && !server.waitForFinished(1500));
        reader.kill();
        QVERIFY(reader.waitForFinished());
#endif
        QVERIFY(server.waitForFinished());
        QCOMPARE(server.exitCode(), 1);
    }

    void aTiedProcessEndsWhenItsOwnerCrashes() {
        Probe child("serve");
        QCOMPARE(child.answer(), "ready");
        const qint64 id = child.processId();
        Probe owner("tie", concat(id));
#ifdef _WIN32
        QCOMPARE(owner.answer(), "ready");
        QVERIFY(isRunning(id));
        owner.crash();
        QVERIFY(child.waitForFinished());
#else
        QCOMPARE(owner.answer(), "unable");
        QVERIFY(isRunning(id));
#endif
    }

    void aProgramInTheCurrentFolderIsNotStartedByName() {
        const QString probe =
            QStandardPaths::findExecutable("platform_probe", {QCoreApplication::applicationDirPath()});
        std::filesystem::copy_file(pathFromUtf8(probe.toStdString()), place("stray.exe"));
        const auto restore = qScopeGuard([earlier = QDir::currentPath()] { QDir::setCurrent(earlier); });
        std::filesystem::current_path(folder_->path());
        const auto starts = [](const char* program) {
            QProcess process;
            process.start(program, {"memory"});
            process.closeWriteChannel();
            return process.waitForFinished();
        };
        seekNoProgramsInCurrentFolder();
        QVERIFY(!starts("stray.exe"));
        QVERIFY(starts("./stray.exe"));
    }

    void aChildThatIsKilledForMemoryIsKnownByItsCode() {
        Probe child("serve");
        QCOMPARE(child.answer(), "ready");
        killProcess(child.processId());
        QVERIFY(child.waitForFinished());
        QCOMPARE(child.exitStatus(), QProcess::CrashExit);
        QCOMPARE(child.exitCode(), outOfMemoryExitCode());
    }

    void memoryKeepsWithinALimit() {
        HostMemory memory{100, 60};
        memory.keepWithin(200, 10);
        QCOMPARE(concat(memory.total, " ", memory.available), "100 60");
        memory.keepWithin(50, 20);
        QCOMPARE(concat(memory.total, " ", memory.available), "50 30");
        memory.keepWithin(50, 70);
        QCOMPARE(memory.available, 0);
        QVERIFY(swappedBytes() >= 0 && swappedBytes() < hostMemory().total);
    }

    void aJobsLimitBindsMemory() {
#ifdef _WIN32
        if (isUnderWine()) QSKIP("Wine does not report a job's limits.");
        for (const DWORD kind : {JOB_OBJECT_LIMIT_PROCESS_MEMORY, JOB_OBJECT_LIMIT_JOB_MEMORY}) {
            Probe probe("memory");
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
            limits.BasicLimitInformation.LimitFlags = kind;
            limits.ProcessMemoryLimit = limits.JobMemoryLimit = 256 * mebibyte;
            const win32::OwnedHandle job(::CreateJobObjectW(nullptr, nullptr));
            const win32::OwnedHandle process(
                ::OpenProcess(PROCESS_ALL_ACCESS, FALSE, static_cast<DWORD>(probe.processId())));
            QVERIFY(::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits,
                                              sizeof limits));
            QVERIFY(::AssignProcessToJobObject(job.get(), process.get()));
            probe.closeWriteChannel();
            QVERIFY(probe.waitForFinished());
            const QByteArrayList figures = probe.readAll().split(' ');
            QCOMPARE(figures.front().toLongLong(), 256 * mebibyte);
            QVERIFY(figures.back().toLongLong() > 0 && figures.back().toLongLong() < 256 * mebibyte);
        }
#else
        QSKIP("Only Windows has jobs.");
#endif
    }

    void memoryIsAligned() {
        for (const size_t alignment : {64, 4096, 65536}) {
            const AlignedMemory memory(allocateAligned(100, alignment), &freeAligned);
            QVERIFY(memory && reinterpret_cast<uintptr_t>(memory.get()) % alignment == 0);
        }
    }

    void theEnvironmentChoosesTheCaches() {
        const ScopedVariables variables({{"XDG_CACHE_HOME", foreignName}, {"LAYERLANE_CACHE", ""}});
        QVERIFY(!environmentVariable("LAYERLANE_CACHE"));
        QCOMPARE(utf8(userCacheFolder()), foreignName);
        QCOMPARE(utf8(ownCacheFolder().filename()), "layerlane");
        const std::string lengthy(1000, 'x');
        const ScopedVariables chosen({{"LAYERLANE_CACHE", lengthy}});
        QCOMPARE(utf8(ownCacheFolder()), lengthy);
    }

    void theSystemTellsItsReleaseAndTheDate() {
        QVERIFY(parseInteger(split(kernelRelease(), '.').front()).value_or(0) > 2);
        QVERIFY(std::abs(localTime().tm_year + 1900 - QDate::currentDate().year()) <= 1);
    }

    void aLibraryIsFoundByWhatItHolds() {
        const std::filesystem::path file = libraryHolding(qVersion());
        auto* const version = SharedLibrary(file).find<const char*()>("qVersion");
        QVERIFY(version != nullptr && version() == qVersion());
        QVERIFY(SharedLibrary(file).find<void()>("absentFunction") == nullptr);
        VERIFY_THROWS(Error, "absent_library",
                      const SharedLibrary absent(file.parent_path() / "absent_library"));
    }

    void aChildIsFollowedToItsEndOrItsSilence() {
        using Kind = ChildProcess::Ending::Kind;
        const std::filesystem::path probe =
            ownProgram().replace_filename("platform_probe").replace_extension(ownProgram().extension());
        const std::chrono::minutes longWait(2);
        std::string lines;
        const auto collect = [&](std::string_view line) { lines += concat(line, ";"); };

        const std::string awkward = R"(a "b\" c\)";
        QCOMPARE(ChildProcess(probe, {"echo", awkward + "\n"}).follow(collect, longWait).code, 0);
        QCOMPARE(lines, awkward + ";");
        const ChildProcess::Ending refused = ChildProcess(probe, {"no such task"}).follow(collect, longWait);
        QVERIFY(refused.kind == Kind::Exited && refused.code == 2 && !refused.lastErrors.empty());

        QCOMPARE(ChildProcess(probe, {"serve"}).follow(collect, std::chrono::milliseconds(50)).kind,
                 Kind::FellSilent);
        std::stop_source stop;
        const auto stopAtOnce = [&](std::string_view /*line*/) { stop.request_stop(); };
        VERIFY_THROWS(Cancelled, "Stopped",
                      ChildProcess(probe, {"serve"}).follow(stopAtOnce, longWait, stop.get_token()));
        VERIFY_THROWS(Error, "Cannot start", const ChildProcess absent(probe.parent_path() / "absent", {}));
    }
};

LAYERLANE_SUITE(PlatformTest)

}  // namespace layerlane::test

#include "platform_test.moc"
