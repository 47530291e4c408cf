#include "core/api/http_server.h"

// Asio 1.74 uses std::exchange without including this.
#include <utility>
// The rest must follow it.
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"

// Asio's functions return the error that they also set in their last argument, which is where it is read.
// NOLINTBEGIN(bugprone-unused-return-value)
namespace layerlane {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;

/// How long a client that is being left has, to take what was last sent.
constexpr std::chrono::seconds partingTime(2);
/// It bounds a line that frames a chunk of a body, and what a client sends ahead of its turn.
constexpr size_t readBufferBytes = 64 * kibibyte;

class Connection;

/// What a server's connections share.
struct Site {
    HttpLimits limits;
    HttpHandlers handlers;
    std::set<Connection*> connections;
};

/// One client's socket, and its requests in turn. It is used only on the server's thread, and lives as long
/// as one of its operations is pending.
class Connection : public std::enable_shared_from_this<Connection> {
public:
    Connection(tcp::socket socket, Site& site)
        : socket_(std::move(socket)),
          deadline_(socket_.get_executor()),
          silence_(socket_.get_executor()),
          site_(site) {
        site_.connections.insert(this);
    }
    ~Connection() { site_.connections.erase(this); }
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;

    void start() {
        ErrorCode error;
        socket_.set_option(tcp::no_delay(true), error);
        socket_.non_blocking(true, error);
        if (site_.connections.size() <= site_.limits.connections) {
            readHeader();
        } else if (site_.connections.size() <= 2 * site_.limits.connections) {
            refuse(503, concat("There are already ", site_.limits.connections, " connections. Try again."));
        }
    }

    /// Closes once what is on its way has been written.
    void leave() {
        isLeaving_ = true;
        if (isWriting_) {
            closeAfter(partingTime);
        } else {
            close();
        }
    }

    void respond(const ServerResponse& response) {
        http::response<http::string_body> message = headOf(response.status, response.headers);
        message.body() = response.body;
        message.prepare_payload();
        isAnswered_ = true;
        send(textOf(message, request_.method != "HEAD"));
    }

    void beginEvents(HttpHeaders headers) {
        // Without chunks, only closing can end the stream.
        isChunked_ = version_ >= 11;
        keepsAlive_ = keepsAlive_ && isChunked_;
        headers["Content-Type"] = "text/event-stream; charset=utf-8";
        headers["Cache-Control"] = "no-cache";
        http::response<http::string_body> message = headOf(200, headers);
        message.chunked(isChunked_);
        send(textOf(message, false));
        breakSilenceLater();
    }

    void sendInStream(const std::string& text) {
        send(isChunked_ ? boost::beast::buffers_to_string(http::make_chunk(asio::buffer(text))) : text);
        breakSilenceLater();
    }

    void endEvents() {
        silence_.expires_at(asio::steady_timer::time_point::max());
        isAnswered_ = true;
        send(isChunked_ ? boost::beast::buffers_to_string(http::make_chunk_last()) : "");
    }

private:
    /// Every operation has this one type of handler, so that Asio's templates are compiled once.
    using Step = std::function<void(ErrorCode, size_t)>;

    Step then(void (Connection::*next)(ErrorCode)) {
        return [self = shared_from_this(), next](ErrorCode error, size_t /*bytes*/) {
            if (self->socket_.is_open()) ((*self).*next)(error);
        };
    }

    /// Setting the timer again calls this off.
    void after(asio::steady_timer& timer, std::chrono::milliseconds time, void (Connection::*action)()) {
        timer.expires_after(time);
        timer.async_wait([weak = weak_from_this(), &timer, action](ErrorCode error) {
            const auto self = weak.lock();
            if (self && !error && timer.expiry() <= std::chrono::steady_clock::now()) ((*self).*action)();
        });
    }

    void closeAfter(std::chrono::milliseconds time) { after(deadline_, time, &Connection::close); }
    void waitWithoutLimit() { deadline_.expires_at(asio::steady_timer::time_point::max()); }
    void breakSilenceLater() { after(silence_, site_.limits.silence, &Connection::breakSilence); }
    void breakSilence() { sendInStream(": working\n\n"); }

    void close() {
        ErrorCode ignored;
        socket_.close(ignored);
        clientLeft_.request_stop();
    }

    void readHeader() {
        request_ = {};
        keepsAlive_ = isAnswered_ = false;
        Parser& parser = parser_.emplace();
        parser.header_limit(static_cast<uint32_t>(site_.limits.headerBytes));
        // The body's limit is set later, so that the request is screened first.
        parser.body_limit(UINT64_MAX);
        closeAfter(site_.limits.patience);
        http::async_read_header(socket_, buffer_, parser, then(&Connection::onHeader));
    }

    void onHeader(ErrorCode error) {
        if (error) return onBadRequest(error);
        const auto& head = parser().get();
        const std::string target(head.target());
        request_ = {std::string(head.method_string()), target.substr(0, target.find('?'))};
        for (const auto& field : head) {
            const auto [entry, isNew] =
                request_.headers.try_emplace(lowered(std::string(field.name_string())));
            entry->second += concat(isNew ? "" : ", ", std::string(field.value()));
        }
        version_ = head.version();
        if (const std::optional<ServerResponse> response = site_.handlers.screen(request_)) {
            keepsAlive_ = head.keep_alive() && parser().is_done();
            return respond(*response);
        }
        parser().body_limit(site_.limits.bodyBytes);
        if (parser().content_length().value_or(0) > site_.limits.bodyBytes)
            return onBadRequest(http::error::body_limit);
        if (parser().is_done()) return onBody({});
        closeAfter(site_.limits.patience);
        if (lowered(request_.header("expect")) != "100-continue") return readBody({});
        writing_ = "HTTP/1.1 100 Continue\r\n\r\n";
        asio::async_write(socket_, asio::buffer(writing_), then(&Connection::readBody));
    }

    void readBody(ErrorCode error) {
        if (error) return close();
        http::async_read(socket_, buffer_, parser(), then(&Connection::onBody));
    }

    void onBody(ErrorCode error);

    void onBadRequest(ErrorCode error) {
        const bool isGone = error == http::error::end_of_stream || error == http::error::partial_message ||
                            error.category() != make_error_code(http::error::bad_method).category();
        if (isGone) {
            close();
        } else if (error == http::error::body_limit) {
            refuse(413, concat("The request's body is over the limit of ", limitText(site_.limits.bodyBytes),
                               "."));
        } else if (error == http::error::header_limit) {
            refuse(431, concat("The request's header is over the limit of ",
                               limitText(site_.limits.headerBytes), "."));
        } else {
            refuse(400, concat("The request is not valid HTTP: ", error.message(), "."));
        }
    }

    static std::string limitText(size_t bytes) { return formatBytes(static_cast<int64_t>(bytes)); }

    void refuse(int status, const std::string& message) {
        respond(site_.handlers.refuse(request_, status, message));
    }

    /// The socket becomes readable when the client closes it, which is the only sign that it has left.
    void watchClient() {
        socket_.async_wait(tcp::socket::wait_read,
                           [self = shared_from_this(), turn = turns_](ErrorCode error) {
                               if (turn == self->turns_) self->onReadable(error);
                           });
    }

    void onReadable(ErrorCode error) {
        const size_t room = std::min<size_t>(buffer_.max_size() - buffer_.size(), 4 * kibibyte);
        if (error || room == 0) return close();
        buffer_.commit(socket_.read_some(buffer_.prepare(room), error));
        if (error && error != asio::error::would_block) return close();
        watchClient();
    }

    http::response<http::string_body> headOf(int status, const HttpHeaders& headers) const {
        http::response<http::string_body> message(static_cast<http::status>(status), version_);
        for (const auto& [name, value] : headers) message.set(name, value);
        message.keep_alive(keepsAlive_);
        return message;
    }

    static std::string textOf(const http::response<http::string_body>& message, bool hasBody) {
        std::ostringstream text;
        text << message.base();
        return hasBody ? text.str() + message.body() : text.str();
    }

    void send(const std::string& bytes) {
        if (!socket_.is_open()) return;
        unsent_ += bytes;
        if (!isWriting_) writeUnsent();
    }

    void writeUnsent() {
        isWriting_ = true;
        writing_ = std::exchange(unsent_, {});
        if (!isLeaving_) closeAfter(site_.limits.patience);
        asio::async_write(socket_, asio::buffer(writing_), then(&Connection::onWritten));
    }

    void onWritten(ErrorCode error) {
        isWriting_ = false;
        if (error) return close();
        if (!unsent_.empty()) return writeUnsent();
        if (isLeaving_) return close();
        if (!isAnswered_) return waitWithoutLimit();
        ++turns_;
        socket_.cancel(error);
        if (keepsAlive_) return readHeader();
        // Closing with bytes unread would reset the connection, and the client could lose the response.
        socket_.shutdown(tcp::socket::shutdown_send, error);
        parser_.reset();
        closeAfter(partingTime);
        discardInput({});
    }

    void discardInput(ErrorCode error) {
        if (error) return close();
        buffer_.clear();
        socket_.async_read_some(buffer_.prepare(readBufferBytes), then(&Connection::discardInput));
    }

    using Parser = http::request_parser<http::string_body>;
    Parser& parser() { return parser_ ? *parser_ : parser_.emplace(); }

    tcp::socket socket_;
    asio::steady_timer deadline_;
    asio::steady_timer silence_;
    Site& site_;
    boost::beast::flat_buffer buffer_{readBufferBytes};
    std::optional<Parser> parser_;
    ClientRequest request_;
    std::stop_source clientLeft_;
    /// The bytes of the write that is pending, and those that wait for it.
    std::string writing_;
    std::string unsent_;
    /// How many requests have been answered.
    uint64_t turns_ = 0;
    unsigned version_ = 11;
    bool keepsAlive_ = false;
    bool isChunked_ = false;
    bool isWriting_ = false;
    /// Whether the whole of the response has been handed over, though it may not be written yet.
    bool isAnswered_ = false;
    bool isLeaving_ = false;
};

/// Carries each call over to the server's thread.
class PostedExchange final : public HttpExchange {
public:
    PostedExchange(std::weak_ptr<Connection> connection, tcp::socket::executor_type executor,
                   std::stop_token clientLeft)
        : connection_(std::move(connection)),
          executor_(std::move(executor)),
          clientLeft_(std::move(clientLeft)) {}

    void respond(ServerResponse response) override {
        post([whole = std::move(response)](Connection& connection) { connection.respond(whole); });
    }
    void beginEvents(HttpHeaders headers) override {
        post([all = std::move(headers)](Connection& connection) { connection.beginEvents(all); });
    }
    void sendEvent(const std::string& data) override {
        post([text = concat("data: ", data, "\n\n")](Connection& connection) {
            connection.sendInStream(text);
        });
    }
    void endEvents() override { post(&Connection::endEvents); }
    std::stop_token clientLeft() const override { return clientLeft_; }

private:
    void post(std::function<void(Connection&)> call) {
        asio::post(executor_, [weak = connection_, action = std::move(call)] {
            if (const auto connection = weak.lock()) action(*connection);
        });
    }

    std::weak_ptr<Connection> connection_;
    tcp::socket::executor_type executor_;
    std::stop_token clientLeft_;
};

void Connection::onBody(ErrorCode error) {
    if (error) return onBadRequest(error);
    keepsAlive_ = parser().get().keep_alive();
    ClientRequest request = request_;
    request.body = std::move(parser().get().body());
    waitWithoutLimit();
    watchClient();
    site_.handlers.handle(request, std::make_shared<PostedExchange>(weak_from_this(), socket_.get_executor(),
                                                                    clientLeft_.get_token()));
}

}  // namespace

class HttpServer::State {
public:
    State(const std::string& address, int port, const HttpLimits& limits) : site_{limits} {
        ErrorCode error;
        const auto ip = asio::ip::make_address(address == "localhost" ? "127.0.0.1" : address, error);
        if (error)
            throw InputError(concat(inQuotes(address),
                                    " is not an IP address. Give one such as 127.0.0.1, or ",
                                    "0.0.0.0 to listen on all."));
        const tcp::endpoint wanted(ip, static_cast<uint16_t>(port));
        acceptor_.open(wanted.protocol(), error);
#ifndef _WIN32
        // This allows a restart at once. On Windows, it would let two programs have the port.
        if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
#endif
        if (!error) acceptor_.bind(wanted, error);
        if (!error) acceptor_.listen(tcp::acceptor::max_listen_connections, error);
        if (!error) place_ = acceptor_.local_endpoint(error);
        if (error)
            throw InputError(concat("Cannot listen on port ", port, " of ", address, ": ", error.message(),
                                    ". Choose another port or address."));
    }

    ~State() {
        if (!thread_.joinable()) return;
        asio::post(context_, [this] {
            ErrorCode ignored;
            acceptor_.close(ignored);
            for (Connection* connection : site_.connections) connection->leave();
        });
        thread_.join();
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;

    void start(HttpHandlers handlers) {
        site_.handlers = std::move(handlers);
        accept();
        thread_ = std::thread([this] { run(); });
    }

    const tcp::endpoint& place() const { return place_; }

private:
    void run() {
        while (!context_.stopped()) {
            try {
                context_.run();
            } catch (const std::exception& error) {
                warn(concat("A request to the endpoint failed: ", error.what()));
            }
        }
    }

    void accept() {
        acceptor_.async_accept([this](ErrorCode error, tcp::socket socket) {
            if (!acceptor_.is_open()) return;
            if (!error) {
                accept();
                std::make_shared<Connection>(std::move(socket), site_)->start();
                return;
            }
            // The process may be out of file descriptors for the moment.
            pause_.expires_after(std::chrono::milliseconds(100));
            pause_.async_wait([this](ErrorCode /*error*/) { accept(); });
        });
    }

    /// It comes first, since the context's pending operations own connections that refer to it.
    Site site_;
    asio::io_context context_;
    tcp::acceptor acceptor_{context_};
    asio::steady_timer pause_{context_};
    tcp::endpoint place_;
    std::thread thread_;
};

HttpServer::HttpServer(const std::string& address, int port, const HttpLimits& limits)
    : state_(std::make_unique<State>(address, port, limits)) {}

HttpServer::~HttpServer() = default;

void HttpServer::start(HttpHandlers handlers) {
    state_->start(std::move(handlers));
}

std::string HttpServer::url() const {
    const asio::ip::address address = state_->place().address();
    const std::string own = address.is_v6() ? "::1" : "127.0.0.1";
    const std::string host = address.is_unspecified() ? own : address.to_string();
    return concat("http://", address.is_v6() ? "[" + host + "]" : host, ":", state_->place().port());
}

bool HttpServer::isOnLoopback() const {
    return state_->place().address().is_loopback();
}

AddressKind kindOfAddress(const std::string& text) {
    ErrorCode error;
    const asio::ip::address address = asio::ip::make_address(text, error);
    if (error) return AddressKind::NotAnAddress;
    return address.is_loopback() ? AddressKind::Loopback : AddressKind::Other;
}

std::string ownHostName() {
    ErrorCode ignored;
    return asio::ip::host_name(ignored);
}

}  // namespace layerlane
// NOLINTEND(bugprone-unused-return-value)
