// Score texts, or rows of a matrix of counts, with linear models.
#include <cmath>

#include "ngram_index.h"
#include "tokenizer.h"

// Sets `out` (classes,) to the product of a sparse row and `weights` (columns, classes), from
// class `first` on. It takes WIDTH classes at a time, whose sums stay in registers.
template <size_t WIDTH = 8>
static void multiply(const int32_t* columns, const double* values, size_t size,
                     const double* weights, size_t classes, double* out, size_t first = 0) {
    for (; first + WIDTH <= classes; first += WIDTH) {
        double sums[WIDTH] = {};
        for (size_t i = 0; i < size; i++) {
            const double* row = weights + columns[i] * classes + first;
            for (size_t k = 0; k < WIDTH; k++) sums[k] += values[i] * row[k];
        }
        std::copy_n(sums, WIDTH, out + first);
    }
    if constexpr (WIDTH > 1)
        multiply<WIDTH / 2>(columns, values, size, weights, classes, out, first);
}

// Some rows and columns of a CSR matrix, whose counts are integers of `count_bytes` bytes.
struct Submatrix {
    const int64_t* offsets;
    const uint32_t* columns;
    const void* counts;
    const int32_t* rows;
    const int32_t* positions;  // (width + 1,): each column's number here or NONE, and then NONE
    int64_t count_bytes, row_count, width;
};

template <class Count>
static void score_rows_of(const Submatrix& x, const double* weights, size_t classes, bool binary,
                          double* out) {
    const Count* counts = static_cast<const Count*>(x.counts);
    Array<int32_t> columns;
    Array<double> values;
    for (int64_t i = 0; i < x.row_count; i++, out += classes + 2) {
        const int64_t start = x.offsets[x.rows[i]], end = x.offsets[x.rows[i] + 1];
        if (i + 1 < x.row_count) {  // The processor cannot guess where the next row starts.
            const int32_t next = x.rows[i + 1];
            for (int64_t at = x.offsets[next]; at < x.offsets[next + 1]; at += 16)
                __builtin_prefetch(x.columns + at), __builtin_prefetch(counts + at);
        }
        columns.resize(end - start), values.resize(end - start);
        size_t size = 0;
        int64_t length = 0;
        for (int64_t at = start; at < end; at++) {
            const int32_t position = x.positions[std::min<int64_t>(x.columns[at], x.width)];
            const int64_t value = binary ? 1 : counts[at], is_kept = position != NONE;
            columns[size] = position, values[size] = value;
            size += is_kept, length += value * is_kept;
        }
        for (size_t k = 0; k < size; k++) __builtin_prefetch(weights + columns[k] * classes);
        multiply(columns.data(), values.data(), size, weights, classes, out);
        out[classes] = length, out[classes + 1] = size;
    }
}

// Fills a row of `out` for each row of `x`, as `score` does. The values are the counts, or ones.
EXPORT Status score_rows(const Submatrix* x, const double* weights, int64_t classes, int32_t binary,
                         double* out) {
    return guarded([&] {
        auto* scorer = x->count_bytes == 1 ? score_rows_of<uint8_t> : score_rows_of<uint32_t>;
        if (x->count_bytes == 2) scorer = score_rows_of<uint16_t>;
        scorer(*x, weights, classes, binary, out);
    });
}

// A linear model over an index's columns, with the weighting of classifiers/weighting.py.
struct LinearModel {
    enum Tf { BINARY, RAW, LOG, SUBLINEAR };
    const NgramIndex* index;
    const double* weights;  // (columns, classes)
    const double* idf;      // (columns,), or null
    int32_t classes, tf, unit_length;

    double term_frequency(double count) const {
        return count == 0     ? 0
               : tf == BINARY ? 1
               : tf == RAW    ? count
               : tf == LOG    ? std::log1p(count)
                              : 1 + std::log(count);
    }
};

// Turns the columns that a document has into the values that a model gives them.
class Weighter {
   public:
    Array<double> values;  // One for each occurrence. A term's values add up to its own.
    double length;         // The sum of the values.
    size_t known;          // The number of distinct terms.

    explicit Weighter(const LinearModel& model) : model_(model) {
        counter_.reserve(model.index->columns);
        for (int32_t count = 0; count < SMALL_COUNTS; count++)
            frequencies_[count] = model.term_frequency(count);
    }

    void weigh(const Array<int32_t>& found) {
        values.resize(found.size());
        const bool is_plain = !model_.idf && !model_.unit_length;
        if (is_plain && model_.tf <= LinearModel::RAW) return weigh_occurrences(found);
        size_t distinct = 0;
        counter_.in_given_order(found, [&](size_t i, int32_t count) {
            prefetch_weights(found[i]);
            distinct += count > 0;
            values[i] = count < SMALL_COUNTS ? frequencies_[count] : model_.term_frequency(count);
        });
        double squares = 0, sum = 0;
        for (size_t i = 0; model_.idf && i < found.size(); i++) values[i] *= model_.idf[found[i]];
        for (size_t i = 0; model_.unit_length && i < found.size(); i++)
            squares += values[i] * values[i];
        const double scale = !model_.unit_length ? 1 : squares ? 1 / std::sqrt(squares) : 0;
        for (double& value : values) sum += value *= scale;
        length = sum, known = distinct;
    }

   private:
    static constexpr int32_t SMALL_COUNTS = 16;
    const LinearModel model_;
    double frequencies_[SMALL_COUNTS];
    ColumnCounts& counter_ = counter_of_thread();

    // Kept between calls, since clearing it would take longer than scoring a short text.
    static ColumnCounts& counter_of_thread() {
        static thread_local ColumnCounts counter;
        return counter;
    }

    void prefetch_weights(int32_t column) const {
        __builtin_prefetch(model_.weights + size_t(column) * model_.classes);
    }

    // Raw counts and presence need no term's count.
    void weigh_occurrences(const Array<int32_t>& found) {
        const int32_t is_raw = model_.tf == LinearModel::RAW;
        size_t distinct = 0;
        counter_.mark_first(found, [&](size_t i, int32_t is_first) {
            prefetch_weights(found[i]);
            distinct += is_first, values[i] = is_first | is_raw;
        });
        length = is_raw ? found.size() : distinct, known = distinct;
    }
};

// Tokenizes, looks up and scores in one pass. Fills a row of `out` for each text: its product with
// the weights, the sum of its values, and its number of known terms.
EXPORT Status score(const LinearModel* model, const TokenizerSettings* settings,
                    const StringsView* texts, double* out) {
    return guarded([&] {
        const NgramIndex& index = *model->index;
        const size_t classes = model->classes;
        Tokenizer tokenizer(*settings);
        Weighter weighter(*model);
        Array<int32_t> ids, nodes, found;
        for (int64_t text = 0; text < texts->count; text++, out += classes + 2) {
            ids.clear(), found.clear();
            tokenizer.tokenize((*texts)[text], [&](const Key* keys, size_t count) {
                number_keys(index.words, keys, count, ids,
                            [&](const Key& key) { return index.words.find(key); });
            });
            index.match(ids, nodes, found);
            weighter.weigh(found);
            multiply(found.data(), weighter.values.data(), found.size(), model->weights, classes,
                     out);
            out[classes] = weighter.length, out[classes + 1] = weighter.known;
        }
    });
}
