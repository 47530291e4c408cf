#include "ui/state/workbench.h"

#include <QFileInfo>
#include <QRandomGenerator>

#include <limits>
#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/report/view/relinking.h"
#include "core/report/view/turns.h"
#include "ui/common/text.h"
#include "ui/state/chosen_threads.h"
#include "ui/state/edits.h"
#include "ui/state/known_hosts.h"
#include "ui/state/reopening.h"

namespace layerlane::ui {
namespace {

constexpr int stopPatienceMilliseconds = 300;
constexpr int typingPauseMilliseconds = 300;

/// No text has more tokens than bytes, but a chat template adds some.
bool mayExceedContext(const Workload& workload) {
    constexpr int64_t addedTokens = 4;
    constexpr int64_t addedByTemplate = 1024;
    int64_t most = std::max(std::ssize(workload.prompt), std::ssize(workload.inputIds));
    for (const std::string& prompt : workload.morePrompts) most = std::max(most, std::ssize(prompt));
    return most + (workload.chat ? addedByTemplate : addedTokens) + workload.maxNewTokens > workload.context;
}

}  // namespace

Workbench::Workbench(EngineCommand command, QObject* parent)
    : QObject(parent),
      engines_(new Engines(std::move(command), [this](protocol::Event& event) { receive(event); }, this)) {
    connect(engines_, &Engines::lost, this, &Workbench::reportLoss);
    connect(&recovery_, &Recovery::failed, this, &Workbench::warned);

    // It loads while the user chooses a model.
    QTimer::singleShot(0, &engines_->on({}), &EngineClient::start);

    countDelay_.setSingleShot(true);
    countDelay_.setInterval(typingPauseMilliseconds);
    connect(&countDelay_, &QTimer::timeout, this, &Workbench::countSamples);

    // An engine in the middle of a long read or product gets to it afterwards. Killing it would cost its
    // weights.
    stopDeadline_.setSingleShot(true);
    stopDeadline_.setInterval(stopPatienceMilliseconds);
    connect(&stopDeadline_, &QTimer::timeout, this, [this] {
        becomeIdle();
        emit stopped();
    });
}

void Workbench::open(const QString& model) {
    const std::string text = model.toStdString();
    beginOpening([&] {
        const bool isProject = Project::isProjectName(text) && !protocol::RemoteAddress::parse(text);
        return Opening{projectNamed(text, host_, usualMachine_),
                       isProject ? QFileInfo(model).absoluteFilePath() : QString()};
    });
}

void Workbench::recover(const Recovery::Leftover& leftover) {
    beginOpening(
        [&] { return Opening{Project::load(toPath(leftover.copy)), leftover.origin, true, leftover.copy}; });
}

void Workbench::relink(const QString& model) {
    if (document_)
        beginOpening(
            [&] { return Opening{withModel(document_->snapshot(), model), document_->file(), true}; });
}

void Workbench::chooseAdapter(const QString& adapter) {
    if (!document_) return;
    beginOpening([&] {
        return Opening{withChosenAdapter(document_->snapshot(), adapter.toStdString()), document_->file(),
                       true};
    });
}

void Workbench::chooseDraft(const QString& draft) {
    if (!document_) return;
    const bool isUsers = document_->isUsers();
    beginOpening([&] {
        Project project = withChosenDraft(document_->snapshot(), draft.toStdString());
        // A plan that nobody has touched is made anew, with room for the draft.
        if (!isUsers) project.plans = {NamedPlan()};
        return Opening{project, document_->file(), true};
    });
}

void Workbench::chooseThreads(int threads) {
    if (!document_ || threads == chosenThreads(host_)) return;
    stop();
    rememberThreads(host_, threads);
    beginOpening([&] { return Opening{document_->snapshot(), document_->file(), document_->isUsers()}; });
}

void Workbench::refreshModel() {
    if (!document_) return;
    beginOpening([&] {
        return Opening{
            document_->snapshot(), document_->file(), document_->isUsers(), {}, /*refreshes=*/true};
    });
}

void Workbench::switchFile(const QString& model, const NamedPlan& plan, int64_t context) {
    if (!document_) return;
    beginOpening([&] {
        Project project = withModel(document_->snapshot(), model);
        // What was measured belongs to the other file.
        project.losses = {};
        for (NamedPlan& named : project.plans) named.result = nullptr;
        if (!document_->isUsers()) project.plans.clear();
        std::erase_if(project.plans, [&](const NamedPlan& named) {
            return named.name == plan.name && named.plan == plan.plan;
        });
        project.activeIndex = project.plans.size();
        project.plans.push_back({unusedPlanName(project.plans, plan.name), plan.plan});
        project.workload.context = context;
        return Opening{project, document_->file(), document_->isUsers()};
    });
}

void Workbench::retryWith(const QString& model) {
    const bool isUnsaved = opening_.isUnsaved || !opening_.file.isEmpty();
    beginOpening([&] {
        return Opening{withModel(opening_.project, model), opening_.file, isUnsaved, opening_.leftover};
    });
}

void Workbench::moveTo(const QString& host) {
    if (!document_ || host == host_) {
        stop();
        requestOn(host, Operation::Connecting, protocol::Browse(),
                  host.isEmpty() ? tr("Starting") : tr("Connecting to %1").arg(host));
        return;
    }
    Project project = movedTo(document_->snapshot(), host);
    // A plan that nobody has touched was only ever meant for the other computer.
    const bool isUsers = document_->isUsers();
    if (!isUsers) project.plans = {NamedPlan()};
    beginOpening([&] { return Opening{project, document_->file(), isUsers}; });
}

void Workbench::retryOn(const QString& host) {
    if (operation_ != Operation::Opening) {
        moveTo(host);
        return;
    }
    const bool isChanged = host != toQt(opening_.project.host) && !opening_.file.isEmpty();
    beginOpening([&] {
        return Opening{movedTo(opening_.project, host), opening_.file, opening_.isUnsaved || isChanged,
                       opening_.leftover};
    });
}

void Workbench::addComputer(const AddedHost& added) {
    if (!document_ || isBusy()) return;
    MachineSettings settings = document_->revision().machine;
    std::erase_if(settings.hosts, [&](const AddedHost& other) { return other.host == added.host; });
    settings.hosts.push_back(added);
    adding_ = added;
    request(Operation::Other, protocol::Connect{document_->reference(), settings},
            tr("Connecting to %1").arg(toQt(added.host.name())));
}

void Workbench::removeComputer(Host host) {
    if (!document_ || isBusy()) return;
    edits::removeComputer(*document_, host);
    adding_.reset();
    request(Operation::Other, protocol::Connect{document_->reference(), document_->revision().machine},
            tr("Leaving %1").arg(toQt(host.name())));
}

void Workbench::connectToComputers() {
    adding_.reset();
    const MachineSettings& settings = document_->revision().machine;
    if (settings.hosts.empty() || !whyOnOneHost(document_->outline()).empty()) return;
    request(Operation::Other, protocol::Connect{document_->reference(), settings},
            tr("Connecting to the other computers"));
}

void Workbench::handle(const protocol::Connected& connected) {
    document_->learnOfComputers(connected.machine);
    const std::optional<AddedHost> added = std::exchange(adding_, std::nullopt);
    if (added && connected.machine.links.contains(added->host)) edits::addComputer(*document_, *added);
    if (!connected.problems.empty()) return emit failed(toQt(join(connected.problems, "\n")));
    for (const AddedHost& named : document_->revision().machine.hosts) {
        if (!named.access)
            emit warned(
                tr("The project names the computer “%1”, which you have not entered. If you trust it, "
                   "choose Add a computer in the Machine menu.")
                    .arg(toQt(named.host.name())));
    }
}

void Workbench::browse(const QString& host, const QString& path) {
    awaitedListing_ = ++lastRequest_;
    send(host, {awaitedListing_, protocol::Browse{path.toStdString()}});
}

void Workbench::beginOpening(const std::function<Opening()>& prepare) {
    try {
        opening_ = prepare();
    } catch (const std::exception& error) {
        emit failed(QString::fromUtf8(error.what()));
        return;
    }
    for (AddedHost& added : opening_.project.machine.hosts) added.access = accessTo(added.host);
    stop();
    requestOn(toQt(opening_.project.host), Operation::Opening,
              protocol::Open{opening_.project.model, opening_.project.machine, opening_.refreshes},
              tr("Opening %1").arg(toQt(opening_.project.model.name())));
}

protocol::Job Workbench::takeUpJob() {
    running_ = document_->job();
    running_.profiles = profiles_;
    runningPlan_ = document_->revision().active().id;
    sent_ = {running_.machine, running_.plan};
    return running_;
}

void Workbench::beginMeasuring(const RunShape& expected) {
    Measurement fresh(document_->outline(), running_.plan, document_->runningMachine(), expected);
    fresh.fused = running_.fused;
    fresh.speedups = running_.workload.speedups;
    document_->runs().begin(runningPlan_, std::move(fresh));
    emit measuringBegan();
}

bool Workbench::isMeasuring() const {
    return isBusy() && document_ &&
           (operation_ == Operation::Running || operation_ == Operation::Answering ||
            operation_ == Operation::Serving);
}

void Workbench::run() {
    if (!document_ || isBusy()) return;
    protocol::Run job{takeUpJob()};
    beginMeasuring(job.workload.timedShape());
    emit runStarted();
    request(Operation::Running, std::move(job), tr("Starting"));
}

void Workbench::ask(size_t turn, const QString& question) {
    if (!document_ || isBusy()) return;
    ConversationLog& log = document_->conversation();
    log.begin(turn, question.toStdString());
    const Conversation::Settings& settings = log.settings();
    protocol::Ask job{takeUpJob(), log.whole().messages(), settings.sampling};
    if (job.sampling && !settings.keepsSeed)
        job.sampling->seed = QRandomGenerator::global()->bounded(std::numeric_limits<int>::max());
    if (settings.maxNewTokens > 0) job.maxNewTokens = settings.maxNewTokens;
    // A turn seldom fills the context, and takes up where the one before it ended.
    beginMeasuring({.promptTokens = contextUsed(log.exchanges()) + 1,
                    .newTokens = job.workload.maxNewTokens,
                    .speedups = job.workload.speedups});
    request(Operation::Answering, std::move(job), tr("Starting"));
}

void Workbench::regenerate(size_t turn) {
    if (document_) ask(turn, toQt(document_->conversation().exchanges().at(turn).question));
}

void Workbench::serve(int port) {
    if (document_ && !isBusy())
        request(Operation::Serving, protocol::Serve{takeUpJob(), port, endpointKey_}, tr("Starting"));
}

bool Workbench::servesAsPlanned() const {
    const Workload& planned = document_->workload();
    return planned.context == running_.workload.context && planned.speedups == running_.workload.speedups &&
           planned.chunkTokens == running_.workload.chunkTokens && document_->isFused() == running_.fused;
}

void Workbench::sendPlanToRun() {
    // Fusing cannot change in the middle of a run.
    if (!isMeasuring() || document_->isFused() != running_.fused) return;
    if (sent_.plan == document_->plan() && sent_.machine == document_->revision().machine) return;
    sent_ = {document_->revision().machine, document_->plan()};
    send(host_, {awaited_, sent_});
}

void Workbench::verify() {
    if (document_ && !isBusy()) request(Operation::Other, protocol::Verify{document_->job()}, tr("Starting"));
}

void Workbench::measureLosses() {
    if (document_ && !isBusy()) request(Operation::Other, protocol::Weigh{document_->job()}, tr("Starting"));
}

void Workbench::countSamples() {
    awaitedCount_ = 0;
    if (!document_) return;
    const Task task = document_->model().task;
    if (takesFiles(task) || task == Task::RunGraph || !document_->model().whyItCannotRun.empty()) return;
    if (!mayExceedContext(document_->workload())) return document_->setSampleTokens(0);
    // The engine takes one request at a time, and may be about to have another model.
    if (isBusy()) return countDelay_.start();
    awaitedCount_ = ++lastRequest_;
    send(host_, {awaitedCount_, protocol::Count{document_->reference(), document_->workload()}});
}

void Workbench::takeCount(const protocol::Event& event) {
    if (const auto* counted = std::get_if<protocol::Counted>(&event.body))
        document_->setSampleTokens(counted->tokens);
    if (std::holds_alternative<protocol::Stopped>(event.body)) countDelay_.start();
}

void Workbench::inspect(const QString& tensor) {
    if (document_ && !isBusy())
        request(Operation::Other, protocol::Inspect{document_->reference(), tensor.toStdString()},
                tr("Reading %1").arg(tensor));
}

void Workbench::saveModel(const SaveOptions& options) {
    if (document_ && !isBusy())
        request(Operation::Other, protocol::Save{document_->reference(), options}, tr("Saving the model"));
}

void Workbench::stop() {
    if (!isBusy() || stopDeadline_.isActive()) return;
    send(triedHost_, {awaited_, protocol::Stop()});
    stopDeadline_.start();
}

void Workbench::request(Operation operation, decltype(protocol::Request::body) body, const QString& stage) {
    requestOn(host_, operation, std::move(body), stage);
}

void Workbench::requestOn(const QString& host, Operation operation, decltype(protocol::Request::body) body,
                          const QString& stage) {
    stopDeadline_.stop();
    leaveOperation();
    triedHost_ = host;
    awaited_ = ++lastRequest_;
    operation_ = operation;
    emit busyChanged();
    emit progressed({stage.toStdString()});
    send(host, {awaited_, std::move(body)});
}

void Workbench::send(const QString& host, const protocol::Request& request) {
    try {
        engines_->on(host).send(request);
    } catch (const InputError& error) {
        reportLoss(host, QString::fromUtf8(error.what()), false);
    }
}

void Workbench::reportLoss(const QString& host, const QString& reason, bool hadGreeted) {
    const bool wasAwaited = isBusy() && host == triedHost_;
    if (wasAwaited) becomeIdle();
    if (wasAwaited && operation_ == Operation::Answering) document_->conversation().fail(0);
    emit failed(reason);
    if (wasAwaited && !hadGreeted && !host.isEmpty()) emit hostWasMissed();
}

void Workbench::adoptTriedHost() {
    engines_->keepOnly(triedHost_);
    if (std::exchange(host_, triedHost_) != host_) emit hostChanged();
}

void Workbench::leaveOperation() {
    if (!isMeasuring()) return;
    // If a result follows, it takes the place of these figures, and says how the answer ended.
    document_->keepUnfinishedRun();
    document_->conversation().interrupt();
}

void Workbench::becomeIdle() {
    stopDeadline_.stop();
    leaveOperation();
    if (std::exchange(awaited_, 0) != 0) emit busyChanged();
}

void Workbench::receive(protocol::Event& event) {
    if (const auto* answer = std::get_if<protocol::Listed>(&event.body);
        answer != nullptr && event.id == awaitedListing_)
        emit listed(answer->listing);
    if (awaitedCount_ != 0 && event.id == awaitedCount_) takeCount(event);
    if (!isBusy() || event.id != awaited_) return;
    if (event.endsRequest()) becomeIdle();
    std::visit([this](auto& body) { handle(body); }, event.body);
    const bool hasRun = std::holds_alternative<protocol::Finished>(event.body) ||
                        std::holds_alternative<protocol::Answered>(event.body);
    // The run has reached a computer that did not answer when the project was opened.
    const auto isUnknown = [this](Host host) { return !document_->computer().links.contains(host); };
    if (hasRun && !isBusy() && std::ranges::any_of(otherHostsOf(document_->layout()), isUnknown))
        connectToComputers();
}

void Workbench::handle(const protocol::Replanned& replanned) {
    const Revision::Entry& active = document_->revision().active();
    if (active.plan == replanned.plan && active.fused == running_.fused) runningPlan_ = active.id;
    running_.plan = replanned.plan;
    document_->runs().continueWith(runningPlan_, replanned.plan, document_->runningMachine());
}

void Workbench::handle(const protocol::Answered& answered) {
    document_->finishRun(answered.result, Words::Dropped);
    document_->conversation().finish(answered, running_.workload.context);
}

void Workbench::handle(const protocol::Listening& endpoint) {
    endpointKey_ = endpoint.key;
    emit listening(endpoint);
}

void Workbench::handle(const protocol::Served& request) {
    if (request.result) document_->finishRun(*request.result, Words::Dropped);
    emit served(request);
}

void Workbench::handle(protocol::Opened& opened) {
    std::unique_ptr<Document> document;
    const bool awaitsDownload = opened.awaitsDownload;
    Project project = opening_.project;
    const std::string changes = adaptPlans(project, opened.model.outline);
    try {
        document = std::make_unique<Document>(std::move(project), opening_.file, std::move(opened));
    } catch (const std::exception& error) {
        emit failed(QString::fromUtf8(error.what()));
        return;
    }
    if (document_ && opening_.isUnsaved) document->continueFrom(*document_);
    if (opening_.isUnsaved || !changes.empty()) document->markUnsaved();
    connect(document.get(), &Document::revised, this, &Workbench::sendPlanToRun);
    connect(document.get(), &Document::workloadChanged, &countDelay_, qOverload<>(&QTimer::start));
    connect(document.get(), &Document::revised, this,
            [this] { usualMachine_ = document_->revision().machine; });
    usualMachine_.hosts = document->revision().machine.hosts;
    std::swap(document, document_);
    awaitedCount_ = 0;
    countDelay_.start();
    recovery_.watch(*document_);
    if (recovery_.update() && !opening_.leftover.isEmpty()) Recovery::discard(opening_.leftover);
    emit documentReplaced();
    adoptTriedHost();
    connectToComputers();
    if (!changes.empty()) emit warned(toQt(changes));
    if (awaitsDownload) {
        emit warned(
            tr("Only its headers have been read, which is enough to plan with. The first run downloads "
               "the weights, about %1.")
                .arg(bytesText(document_->outline()[rootModule].bytes)));
    }
}

void Workbench::handle(const protocol::Finished& finished) {
    document_->finishRun(finished.result, Words::Kept);
    emit runFinished(finished.result);
}

void Workbench::handle(const protocol::Failed& failure) {
    if (operation_ == Operation::Opening && !failure.suggestion.empty() &&
        failure.suggestion != opening_.project.model.location) {
        Opening chosen = opening_;
        chosen.project.model.location = failure.suggestion;
        beginOpening([&] { return chosen; });
        return;
    }
    if (operation_ == Operation::Answering) {
        document_->conversation().fail(failure.promptTokens);
        // The conversation itself says that its context is full, and offers the ways on.
        if (failure.promptTokens > 0) return;
    }
    emit failed(triedHost_.isEmpty() ? toQt(failure.message)
                                     : tr("On %1: %2").arg(triedHost_, toQt(failure.message)));
    if (operation_ != Operation::Opening || opening_.refreshes) return;
    if (opening_.isUnsaved || !opening_.file.isEmpty() || triedHost_ != host_) emit modelWasMissed();
}

}  // namespace layerlane::ui
