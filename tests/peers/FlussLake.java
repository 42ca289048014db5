import java.util.List;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.lake.lakestorage.*;
import org.apache.fluss.lake.source.LakeSource;
import org.apache.fluss.lake.writer.LakeTieringFactory;
import org.apache.fluss.metadata.*;

/** A lake that stores nothing, so that the real server accepts lake-enabled tables. */
public class FlussLake implements LakeStoragePlugin, LakeStorage, LakeCatalog {
  // Of the lake formats, this one leaves the encoding of keys as it is.
  public String identifier() { return "lance"; }
  public LakeStorage createLakeStorage(Configuration settings) { return this; }
  public LakeCatalog createLakeCatalog() { return this; }
  public LakeTieringFactory<?, ?> createLakeTieringFactory() { throw new UnsupportedOperationException(); }
  public LakeSource<?> createLakeSource(TablePath table) { throw new UnsupportedOperationException(); }
  public void createTable(TablePath table, TableDescriptor descriptor, Context context) {}
  public void alterTable(TablePath table, List<TableChange> changes, Context context) {}
}
