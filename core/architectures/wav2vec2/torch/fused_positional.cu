// The two ends of the positional conv's matmul. Clips lie on one line with zeros between them, and `rowAt` gives the
// pack's row at each place of it, or -1. A thread takes one channel at one place.

/// unfolded[group, r, part x width + channel] is the line at `first` + r + part x `step`, if that lies from `low` up to
/// `high`, and else 0.
extern "C" __global__ void unfoldLine(Values pack, const int* rowAt, int hidden, int width, int places, int parts,
                                      int first, int step, int low, int high, Values unfolded) {
    const int place = static_cast<int>(threadNumber() / hidden);
    const int channel = static_cast<int>(threadNumber() % hidden);
    const long long line = static_cast<long long>(channel / width) * places + place;
    for (int part = 0; place < places && part < parts; ++part) {
        const int at = first + place + part * step;
        const int row = at >= low && at < high ? rowAt[at] : -1;
        store(unfolded, line, part * width + channel % width, row < 0 ? 0 : load(pack, row, channel));
    }
}

/// The line at `first` + r is the sum of products[group, r + part x `step`, part x width + channel].
extern "C" __global__ void foldLine(Values products, const int* rowAt, int hidden, int width, int places, int parts,
                                    int first, int step, int count, Values pack) {
    const int place = static_cast<int>(threadNumber() / hidden);
    const int channel = static_cast<int>(threadNumber() % hidden);
    if (place >= count || rowAt[first + place] < 0) {
        return;
    }
    const long long line = static_cast<long long>(channel / width) * places + place;
    float sum = 0;
    for (int part = 0; part < parts; ++part) {
        sum += load(products, line + part * step, part * width + channel % width);
    }
    store(pack, rowAt[first + place], channel, sum);
}
