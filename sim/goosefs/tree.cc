#include "sim/goosefs/tree.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "sim/goosefs/wire.h"

namespace tidegate::sim::goosefs {
namespace {

Inode FolderOf(WallTime modified) { return {.folder = true, .mode = 0755, .modified = modified}; }

bool IsTopLevel(const std::string& path) { return path != "/" && path.rfind('/') == 0; }

}  // namespace

std::string CleanPath(std::string_view path) {
  std::string clean;
  for (const char letter : path) {
    if (letter != '/' || !clean.ends_with('/')) clean += letter;
  }
  if (!clean.ends_with('/')) clean += '/';
  if (!path.starts_with('/') || clean.find("/./") != std::string::npos ||
      clean.find("/../") != std::string::npos) {
    throw Rejection(GrpcStatus::kInvalidArgument, fmt::format("Path {} is invalid.", path));
  }
  if (clean.size() > 1) clean.pop_back();
  return clean;
}

Place PlaceOf(const std::string& path) {
  const std::size_t slash = path.find('/', 1);
  if (slash == std::string::npos) return {"", path.substr(1)};
  return {path.substr(1, slash - 1), path.substr(slash + 1)};
}

std::string ParentOf(const std::string& path) {
  return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}

StoredObject* Tree::ObjectAt(const std::string& path) {
  const Place place = PlaceOf(path);
  const auto bucket = buckets_.find(place.bucket);
  if (bucket == buckets_.end()) return nullptr;
  const auto object = bucket->second.objects.find(place.key);
  return object == bucket->second.objects.end() ? nullptr : &object->second;
}

Inode* Tree::Find(const std::string& path) {
  const auto found = inodes_.find(path);
  Inode* known = found == inodes_.end() ? nullptr : &found->second;
  if (path == "/") return known != nullptr ? known : &Register(path, FolderOf(kVirtualEpoch));
  const auto [name, key] = PlaceOf(path);
  if (StoredObject* object = ObjectAt(path)) {
    if (known != nullptr && known->id == object->generation) return known;
    buckets_.at(name).uploads.erase(key);
    Inode& adopted = Register(path, {.modified = object->modified});
    object->generation = adopted.id;
    return &adopted;
  }
  if (known != nullptr && !known->complete && IsBucket(name) &&
      buckets_.at(name).uploads.contains(key)) {
    return known;
  }
  const auto bucket = buckets_.find(IsTopLevel(path) ? key : name);
  if (bucket != buckets_.end()) {
    if (known != nullptr && known->folder) return known;
    const auto& objects = bucket->second.objects;
    const auto below = objects.lower_bound(key + '/');
    if (IsTopLevel(path) || (below != objects.end() && below->first.starts_with(key + '/'))) {
      return &Register(path, FolderOf(bucket->second.created));
    }
  }
  Forget(path);
  return nullptr;
}

std::vector<std::string> Tree::Children(const std::string& path) {
  const std::string start = path == "/" ? path : path + '/';
  std::set<std::string> names;
  const auto note = [&names](std::string_view rest) {
    names.emplace(rest.substr(0, rest.find('/')));
  };
  for (auto at = inodes_.lower_bound(start); at != inodes_.end() && at->first.starts_with(start);
       ++at) {
    note(std::string_view(at->first).substr(start.size()));
  }
  if (path == "/") {
    for (const auto& bucket : buckets_) note(bucket.first);
  }
  const Place place = PlaceOf(start);
  if (const auto bucket = buckets_.find(place.bucket); bucket != buckets_.end()) {
    const PageQuery all{place.key, "/", "", std::numeric_limits<std::size_t>::max()};
    for (const PageEntry& entry : PageOf(bucket->second, all).entries) {
      note(entry.name.substr(place.key.size()));
    }
  }
  std::vector<std::string> children;
  for (const std::string& name : names) {
    if (!name.empty() && Find(start + name) != nullptr) children.push_back(start + name);
  }
  return children;
}

std::string Tree::PathOfBlock(std::int64_t block) const {
  const auto found = paths_.find(block | kBlockIndexBits);
  return found == paths_.end() ? "" : found->second;
}

Inode& Tree::Add(const std::string& path, Inode inode) {
  Inode& added = Register(path, std::move(inode));
  Insert(path, added);
  return added;
}

void Tree::Complete(const std::string& path, Bytes data, WallTime now) {
  Inode& inode = inodes_.at(path);
  inode.complete = true;
  inode.modified = now;
  inode.backing.reset();
  const auto [name, key] = PlaceOf(path);
  Bucket& bucket = buckets_.at(name);
  bucket.uploads.erase(key);
  (bucket.objects[key] = MakeObject(std::move(data), now)).generation = inode.id;
}

void Tree::Move(const std::string& from, const std::string& to) {
  const Inode inode = *Find(from);
  Insert(to, Register(to, inode));
  if (inode.folder) {
    for (const std::string& child : Children(from)) Move(child, to + child.substr(from.size()));
  } else if (const StoredObject* object = ObjectAt(from)) {
    const auto [name, key] = PlaceOf(to);
    buckets_[name].objects[key] = *object;
  }
  Erase(from);
  paths_[inode.id] = to;
}

void Tree::Erase(const std::string& path) {
  const auto [name, key] = PlaceOf(path);
  const bool folder = inodes_.at(path).folder;
  if (folder && IsTopLevel(path)) {
    buckets_.erase(key);
  } else {
    // An object whose key ends in a slash would bring its directory back.
    buckets_.at(name).objects.erase(folder ? key + '/' : key);
    buckets_.at(name).uploads.erase(key);
  }
  Forget(path);
}

Inode& Tree::Register(const std::string& path, Inode inode) {
  if (path != "/" && !inodes_.contains(ParentOf(path))) {
    Register(ParentOf(path), FolderOf(inode.modified));
  }
  Forget(path);
  if (inode.id == 0) inode.id = next_container_++ * (kBlockIndexBits + 1) + kBlockIndexBits;
  paths_[inode.id] = path;
  return inodes_[path] = std::move(inode);
}

// Gives a new inode its trace in the buckets, short of an object.
void Tree::Insert(const std::string& path, const Inode& inode) {
  const auto [name, key] = PlaceOf(path);
  const std::string& top = inode.folder && IsTopLevel(path) ? key : name;
  Bucket& bucket = buckets_.try_emplace(top, Bucket{.created = inode.modified}).first->second;
  if (!inode.complete) bucket.uploads[key] = {key, inode.modified};
}

void Tree::Forget(const std::string& path) {
  if (const auto gone = inodes_.extract(path)) paths_.erase(gone.mapped().id);
}

}  // namespace tidegate::sim::goosefs
