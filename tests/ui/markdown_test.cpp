#include <QClipboard>
#include <QDesktopServices>
#include <QTextBlock>

#include <random>

#include "core/base/strings.h"
#include "tests/ui/window_driver.h"
#include "ui/conversation/markdown_view.h"

namespace layerlane::test {

class MarkdownTest : public QObject {
    Q_OBJECT

    static constexpr const char* sample = R"(# Title

Some **bold**, _slanted_ and `code` &amp; [a link](https://example.org/a?b=1&amp;c=2).

1. first

```python
if a < b:

    print("*hi*")
```

2. second
   - inner
   - [x] done

> quoted
---

| a | b |
|---|---|
| 1 | **2** |

The end.
)";

    /// Every block's text and formats.
    static QString contentOf(const ui::MarkdownView& view) { return view.toHtml(); }

    static QStringList linksIn(const ui::MarkdownView& view) {
        QStringList links;
        for (QTextBlock block = view.document()->begin(); block.isValid(); block = block.next()) {
            for (const QTextLayout::FormatRange& range : block.textFormats()) {
                if (range.format.isImageFormat()) links << "a picture";
                if (range.format.isAnchor()) links << range.format.anchorHref();
            }
        }
        return links;
    }

    static void clickOn(ui::MarkdownView& view, const QString& word) {
        QTextCursor inside = view.document()->find(word);
        inside.setPosition(inside.selectionStart() + 2);
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, view.cursorRect(inside).center());
    }

    QList<QUrl> opened_;

public Q_SLOTS:
    void noteOpened(const QUrl& url) { opened_ << url; }

private Q_SLOTS:
    void theStructureIsKept() {
        using Kind = ui::Paragraph::Kind;
        QStringList seen;
        const std::vector<ui::Paragraph> paragraphs = ui::readMarkdown(sample);
        for (const ui::Paragraph& each : paragraphs)
            seen << QString(each.listDepth, ' ') + QString(each.quoteDepth, '>') + each.marker + each.text();
        QCOMPARE(seen, (QStringList{"Title", "Some bold, slanted and code & a link.", " 1.first", "python",
                                    "if a < b:", "", R"(    print("*hi*"))", " 2.second", "  •inner",
                                    "  ☑done", ">quoted", "", "a", "The end."}));
        QVERIFY(paragraphs[0].kind == Kind::Heading && paragraphs[5].kind == Kind::CodeLine &&
                paragraphs[11].kind == Kind::Rule);
        QCOMPARE(paragraphs[1].cells[0][1], (ui::StyledText{.text = "bold", .isBold = true}));
        QCOMPARE(paragraphs[12].cells.size(), 4);
        QVERIFY(!paragraphs[13].cells[0][0].isBold);
    }

    void htmlStaysTextAndNothingIsLoaded() {
        const std::string picture = utf8(fixture("media/colour.png"));
        ui::MarkdownView view;
        view.display(
            "<b>bold</b> <img src='" + picture + "'> &lt;i&gt;\n\n<script>x</script>\n\n![local](" + picture +
            ") ![web](https://example.org/a.png) [file](file:///etc/passwd) [mail](mailto:a@example.org) "
            "[script](javascript:x()) [ours](copy:0) [share](//example.org/a) <smb://example.org/a>");
        const QString text = view.toPlainText();
        QVERIFY2(text.startsWith("<b>bold</b> <img src=") && text.contains("<i>") &&
                     text.contains("<script>x</script>") && text.contains("[picture: local]"),
                 qPrintable(text));
        QCOMPARE(linksIn(view), QStringList{"https://example.org/a.png"});
    }

    void aClickOpensALinkOrCopiesCode() {
        QDesktopServices::setUrlHandler("https", this, "noteOpened");
        ui::MarkdownView view;
        view.resize(400, 100);
        view.show();
        view.display(sample);
        QApplication::processEvents();
        QCOMPARE(opened_, {});
        clickOn(view, "a link");
        QDesktopServices::unsetUrlHandler("https");
        QCOMPARE(opened_, {QUrl("https://example.org/a?b=1&c=2")});
        clickOn(view, "Copy");
        QCOMPARE(QApplication::clipboard()->text(), "if a < b:\n\n    print(\"*hi*\")");
        QVERIFY(view.toPlainText().startsWith("Title"));
    }

    void textThatStreamsInEndsUpAsIfItHadComeWhole() {
        std::mt19937 random(1);
        const std::vector<std::string> lines = split(sample, '\n');
        for (int trial = 0; trial < 30; ++trial) {
            std::vector<std::string> shuffled = lines;
            if (trial > 0) std::ranges::shuffle(shuffled, random);
            const std::string text = join(shuffled, "\n");
            ui::MarkdownView streamed;
            for (size_t length = 0; length < text.size(); length += 1 + random() % 5)
                streamed.display(text.substr(0, length));
            streamed.display(text);
            ui::MarkdownView whole;
            whole.display(text);
            QVERIFY2(contentOf(streamed) == contentOf(whole), text.c_str());
        }
    }

    void aNewTokenRewritesOnlyTheEndOfALongAnswer() {
        for (const std::string piece :
             {"A line of prose.\n\n", "    a line of code\n", "words without end "}) {
            std::string text;
            for (int count = 0; count < 5000; ++count) text += piece;
            ui::MarkdownView view;
            view.display(text);
            int rewritten = 0;
            connect(view.document(), &QTextDocument::contentsChange, this,
                    [&](int /*position*/, int /*removed*/, int added) { rewritten += added; });
            view.display(text + "more");
            QVERIFY(view.toPlainText().endsWith("more"));
            QVERIFY2(rewritten > 0 && rewritten < 4100, piece.c_str());
        }
    }
};

LAYERLANE_SUITE(MarkdownTest)

}  // namespace layerlane::test

#include "markdown_test.moc"
