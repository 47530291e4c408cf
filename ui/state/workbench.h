#pragma once

#include <QObject>
#include <QTimer>

#include <memory>

#include "ui/state/document.h"
#include "ui/state/engines.h"
#include "ui/state/recovery.h"

namespace layerlane::ui {

/// Opens documents and runs them, through the engine, one operation at a time.
class Workbench : public QObject {
    Q_OBJECT

public:
    explicit Workbench(EngineCommand command, QObject* parent = nullptr);

    /// Null while nothing is open.
    Document* document() const { return document_.get(); }
    /// Where the document runs, and where the next Hub model opens; empty for this computer.
    const QString& host() const { return host_; }
    /// That of the latest request, which may have failed.
    const QString& triedHost() const { return triedHost_; }
    bool isBusy() const { return awaited_ != 0; }
    /// Whether the document is about to be replaced.
    bool isOpening() const { return isBusy() && operation_ == Operation::Opening; }
    bool isServing() const { return isBusy() && operation_ == Operation::Serving; }
    /// Whether what cannot change while it serves is still as the document has it: context, chunk, speed-ups
    /// and fusing.
    bool servesAsPlanned() const;

    /// The machine that a model is planned for when it is opened: that of the last document, unless it is
    /// set. Null means this computer.
    void setUsualMachine(Json description) { usualMachine_.described = std::move(description); }

    // If one of these fails, the old document stays.
    /// Takes whatever the command line takes as MODEL, or ssh://HOST/PATH.
    void open(const QString& model);
    void recover(const Recovery::Leftover& leftover);
    /// Gives the open project another model.
    void relink(const QString& model);
    /// Gives it that adapter: a folder, a Hub id, "none", or nothing for the one in the model's own folder.
    void chooseAdapter(const QString& adapter);
    /// Gives it that draft: a smaller model, "head", or nothing for none.
    void chooseDraft(const QString& draft);
    /// Starts the engine of the document's computer anew, with so many threads; 0 leaves it to the engine.
    void chooseThreads(int threads);
    /// Opens its model again, at the newest commit of whatever it takes from the Hub.
    void refreshModel();
    /// Gives the project another file of the same model, with a plan and a context for that.
    void switchFile(const QString& model, const NamedPlan& plan, int64_t context);
    /// Like relink(), for the project whose model has just failed to open.
    void retryWith(const QString& model);
    /// Works on another computer from now on, taking the document along.
    void moveTo(const QString& host);
    /// Repeats on `host` the opening or the move that could not connect.
    void retryOn(const QString& host);

    /// Starts an engine there, and gives the document its lanes if it answers.
    void addComputer(const AddedHost& added);
    /// Moves its blocks to this computer, and ends its engine.
    void removeComputer(Host host);

    /// Answers with listed() or failed(), and leaves the operation under way alone.
    void browse(const QString& host, const QString& path);

    void run();
    /// Makes `question` the conversation's last turn, at that index, and has the model answer it.
    void ask(size_t turn, const QString& question);
    /// Asks that turn's question again.
    void regenerate(size_t turn);
    /// Serves the plan as the endpoint until stop(). Port 0 takes any that is free.
    void serve(int port);
    void verify();
    void measureLosses();
    void inspect(const QString& tensor);
    void saveModel(const SaveOptions& options);
    void checkGpus(bool full) {
        request(Operation::Other, protocol::CheckGpus{full}, tr("Checking the GPU"));
    }
    void stop();
    /// Whether runs measure each module, or only themselves as a whole.
    void setProfiling(bool profiles) { profiles_ = profiles; }

signals:
    /// The old document lives until the receivers have returned.
    void documentReplaced();
    void hostChanged();
    void listed(const layerlane::protocol::FolderListing& listing);
    void busyChanged();
    void progressed(const layerlane::protocol::Working& work);
    /// For a run of the samples, a turn or a client's request.
    void measuringBegan();
    // These three are for a run of the samples alone.
    void runStarted();
    void textArrived(const QString& text);
    void runFinished(const layerlane::RunResult& result);
    void listening(const layerlane::protocol::Listening& endpoint);
    void served(const layerlane::protocol::Served& request);
    void verified(const layerlane::Verdict& verdict);
    void inspected(const layerlane::TensorStatistics& statistics);
    void modelSaved(qint64 bytes);
    void found(const layerlane::CheckFinding& finding);
    void checked();
    void stopped();
    void failed(const QString& message);
    /// Follows failed() where a project was read but its model was not.
    void modelWasMissed();
    /// Follows failed() where triedHost() never answered.
    void hostWasMissed();
    void warned(const QString& message);

private:
    enum class Operation : uint8_t { Opening, Connecting, Running, Answering, Serving, Other };

    struct Opening {
        Project project;
        QString file;
        bool isUnsaved = false;
        /// The copy that it is recovered from, if it is.
        QString leftover;
        bool refreshes = false;
    };

    /// `prepare` may throw.
    void beginOpening(const std::function<Opening()>& prepare);
    void request(Operation operation, decltype(protocol::Request::body) body, const QString& stage);
    void requestOn(const QString& host, Operation operation, decltype(protocol::Request::body) body,
                   const QString& stage);
    void send(const QString& host, const protocol::Request& request);
    void reportLoss(const QString& host, const QString& reason, bool hadGreeted);
    void adoptTriedHost();
    /// To those of the document's that the user has entered.
    void connectToComputers();
    /// The document's job, which from now on is the one that is measured.
    protocol::Job takeUpJob();
    /// Until the run has a result, it is compared with the prediction for `expected`.
    void beginMeasuring(const RunShape& expected);
    bool isMeasuring() const;
    void sendPlanToRun();
    /// Has the samples counted, if they could be longer than the context.
    void countSamples();
    void takeCount(const protocol::Event& event);
    /// Keeps what the operation under way has got so far.
    void leaveOperation();
    void becomeIdle();
    void receive(protocol::Event& event);

    void handle(const protocol::Hello& /*hello*/) {}
    void handle(const protocol::Working& work) { emit progressed(work); }
    void handle(const protocol::Warning& warning) { emit warned(QString::fromStdString(warning.message)); }
    void handle(const protocol::CallRecords& batch) { document_->runs().add(batch.records); }
    void handle(const protocol::Traced& traced) { document_->runs().add(traced.piece); }
    void handle(const protocol::Shapes& shapes) { document_->runs().add(shapes.calls); }
    void handle(const protocol::Routed& routed) { document_->runs().add(routed.routing); }
    void handle(const protocol::Replanned& replanned);
    void handle(const protocol::Text& text) { emit textArrived(QString::fromStdString(text.text)); }
    void handle(const protocol::Said& said) { document_->conversation().add(said); }
    void handle(const protocol::Answered& answered);
    void handle(const protocol::Listening& endpoint);
    void handle(const protocol::Serving& /*serving*/) { beginMeasuring(running_.workload.timedShape()); }
    void handle(const protocol::Served& request);
    void handle(protocol::Opened& opened);
    void handle(const protocol::Connected& connected);
    void handle(const protocol::Inspected& outcome) { emit inspected(outcome.statistics); }
    void handle(const protocol::Saved& saved) { emit modelSaved(saved.bytes); }
    void handle(const protocol::Finished& finished);
    void handle(const protocol::Verified& outcome) { emit verified(outcome.verdict); }
    void handle(const protocol::Found& outcome) { emit found(outcome.finding); }
    void handle(const protocol::Checked& /*outcome*/) { emit checked(); }
    void handle(const protocol::Glanced& /*glanced*/) {}
    void handle(const protocol::Counted& /*counted*/) {}
    void handle(protocol::Weighed& weighed) { document_->setLosses(std::move(weighed.losses)); }
    void handle(const protocol::Failed& failure);
    void handle(const protocol::Stopped& /*stopped*/) { emit stopped(); }
    void handle(const protocol::Listed& /*listed*/) { adoptTriedHost(); }

    Engines* engines_;
    QString host_;
    QString triedHost_;
    Opening opening_;
    std::unique_ptr<Document> document_;
    Recovery recovery_;
    int64_t lastRequest_ = 0;
    /// The request whose events count; 0 when idle.
    int64_t awaited_ = 0;
    int64_t awaitedListing_ = 0;
    int64_t awaitedCount_ = 0;
    /// It waits for a pause in typing.
    QTimer countDelay_;
    /// Of these, a new project takes the description and the added computers.
    MachineSettings usualMachine_;
    /// The computer that joins the document once it has answered.
    std::optional<AddedHost> adding_;
    Operation operation_ = Operation::Other;
    /// What the run under way was last given.
    protocol::Replan sent_;
    /// Its job, with the plan that it has in force, and which of the document's plans that is.
    protocol::Job running_;
    PlanId runningPlan_ = 0;
    /// It lasts as long as the window, so that a client need be told it only once. It is saved nowhere.
    std::string endpointKey_;
    bool profiles_ = true;
    QTimer stopDeadline_;
};

}  // namespace layerlane::ui
